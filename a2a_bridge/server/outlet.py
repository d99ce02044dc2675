"""What every response is given just before it leaves."""

from dataclasses import dataclass

from aiohttp import web

from a2a_bridge.server.cors import add_cors


@dataclass(slots=True)
class Outlet:
    origins: list[str]
    is_stopping: bool = False

    def stamp(self, request: web.BaseRequest, response: web.StreamResponse) -> None:
        if self.origins:
            add_cors(request, response, self.origins)
        # A request that was not read to its end leaves the connection unusable.
        if self.is_stopping or not request.content.is_eof():
            response.force_close()
            response.headers["Connection"] = "close"
