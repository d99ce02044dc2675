"""A caller's connection, which may rest for long but must be quick with a request's headers."""

import asyncio
from typing import Any

from aiohttp import StreamReader, hdrs, web
from aiohttp.http_exceptions import ContentEncodingError

from a2a_bridge.agent import Watch
from a2a_bridge.protocol.bindings import REST_1_0
from a2a_bridge.server.bodies import ACCEPTED_CODINGS, unknown_coding


class Connection(web.RequestHandler):
    """aiohttp has one timeout for both, which runs until the next request's headers are whole."""

    __slots__ = ("_awaits_headers", "_body", "_call", "_patience", "_watch")

    def __init__(self, server: web.Server, patience: float, **settings: Any) -> None:
        super().__init__(server, **settings)
        self._patience = patience
        self._awaits_headers = True
        self._body: StreamReader | None = None
        self._call: asyncio.Task[Any] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._watch = Watch(self._patience, self._give_up)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._watch.stop()
        self._body = self._call = None
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if data and not self._awaits_headers and self._body and self._body.is_eof():
            self._awaits_headers = True
            self._watch.reset()
        super().data_received(data)

    def begin(self, request: web.BaseRequest) -> None:
        self._awaits_headers = False
        self._body, self._call = request.content, asyncio.current_task()

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """aiohttp itself refuses `br` and `zstd`, with advice on what to install."""
        if not isinstance(exc, ContentEncodingError):
            return super().handle_error(request, status, exc, message)
        status, body = REST_1_0.error(None, unknown_coding())
        headers = {hdrs.CONTENT_TYPE: "application/json", hdrs.ACCEPT_ENCODING: ACCEPTED_CODINGS}
        response = web.Response(status=status, body=body, headers=headers)
        response.force_close()
        return response

    def _give_up(self) -> None:
        if self._awaits_headers and (self._call is None or self._call.done()):
            self.force_close()
