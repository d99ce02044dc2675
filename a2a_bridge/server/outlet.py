"""What every response is given just before it leaves."""

from dataclasses import dataclass

from aiohttp import hdrs, web

from a2a_bridge.server.bodies import ACCEPTED_CODINGS, has_unknown_coding
from a2a_bridge.server.cors import add_cors


@dataclass(slots=True)
class Outlet:
    origins: list[str]
    is_stopping: bool = False

    def stamp(self, request: web.BaseRequest, response: web.StreamResponse) -> None:
        response.headers.add(hdrs.VIA, "1.1 a2a-bridge")
        if response.status == 415 and has_unknown_coding(request):  # RFC 9110, 15.5.16
            response.headers[hdrs.ACCEPT_ENCODING] = ACCEPTED_CODINGS
        if self.origins:
            add_cors(request, response, self.origins)
        # A request that was not read to its end leaves the connection unusable.
        if self.is_stopping or not request.content.is_eof():
            response.force_close()
            response.headers["Connection"] = "close"
