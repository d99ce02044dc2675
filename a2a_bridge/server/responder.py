"""Everything that goes back to one caller: a reply, a stream or an error, in its own form."""

from collections.abc import Awaitable, Mapping

from aiohttp import hdrs, web
from multidict import CIMultiDict

from a2a_bridge.agent import Reply
from a2a_bridge.protocol import errors, sse
from a2a_bridge.protocol.bindings import Incoming, JsonRpc, Rest
from a2a_bridge.protocol.clients import recognise_client
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import STREAMS, Call
from a2a_bridge.server import headers
from a2a_bridge.server.event_stream import EventStream
from a2a_bridge.server.route import Route
from a2a_bridge.server.writing import LARGE_BYTES, finish, hang_up, write_large
from a2a_bridge.webhooks import conceal

_A2A_JSON = "application/a2a+json"
_TRY_AGAIN = (errors.OVERLOADED, errors.SHUTTING_DOWN, errors.STORE_UNAVAILABLE)


class Responder:
    __slots__ = ("_is_spent", "_route", "call", "incoming", "is_verbatim", "request", "stream")

    def __init__(self, route: Route, request: web.BaseRequest, incoming: Incoming) -> None:
        self.request = request
        self.incoming = incoming
        self.call: Call | None = None
        self.stream: EventStream | None = None
        self.is_verbatim = False  # the agent speaks as the caller does
        self._route = route
        self._is_spent = False  # the reply has no room left for an error

    def reply(self, body: bytes) -> Awaitable[web.StreamResponse]:
        return self._whole(200, self._own_headers(self._agent_headers()), conceal(body))

    async def verbatim(self, reply: Reply) -> web.StreamResponse:
        body = conceal(reply.body)
        passed = headers.passed_on(reply.headers, same_body=body is reply.body)
        return await self._whole(reply.status, passed, body)

    def expect_stream(self) -> EventStream:
        if self.stream is None:
            self.stream = EventStream(
                self.request, self._route.settings.timeouts, self._stream_response
            )
            self._route.stats.open_streams += 1
        return self.stream

    def events(self, count: int, data: bytes) -> Awaitable[None]:
        self._route.stats.events += count
        return (self.stream or self.expect_stream()).write(conceal(data))

    async def end_stream(self) -> web.StreamResponse:
        assert self.stream and self.stream.response is not None
        response, self._is_spent = self.stream.response, True
        self.close()
        await finish(self.request, response, self._route.settings.timeouts.stream_idle)
        return response

    async def fail(self, error: A2AError) -> web.StreamResponse:
        if self._is_spent:
            hang_up(self.request)
            raise ConnectionResetError
        incoming, binding = self.incoming, self.incoming.binding
        is_open = self.stream is not None and self.stream.response is not None
        # Clients take a 200 for a stream, and one that holds no event for an empty success.
        is_early = incoming.operation in STREAMS and isinstance(binding, JsonRpc)
        as_event = is_open or (is_early and not error.status and self._needs_error_event())
        reply = error.verbatim if isinstance(error.verbatim, Reply) and not is_open else None
        if reply and not (is_early and reply.status < 300):
            return await self.verbatim(reply)
        if isinstance(error.verbatim, bytes):
            await self.events(1, error.verbatim)
        elif as_event:
            event = sse.frame(reply.body.strip()) if reply else None
            await self.events(1, event or binding.error_event(incoming.id, error))
        else:
            status, body = binding.error(incoming.id, error)
            if is_early:
                status = error.status or error.kind.http["1.0"]
            if reply:
                return await self.verbatim(reply._replace(status=status))
            own = self._own_headers(error.headers)
            if error.kind in _TRY_AGAIN:
                own["Retry-After"] = "1"
            return await self._whole(status, own, conceal(body))
        return await self.end_stream()

    def _needs_error_event(self) -> bool:
        client = recognise_client(self.request.headers)
        return client.needs_error_event or self.incoming.binding.streams_early_errors()

    def close(self) -> None:
        if self.stream:
            self.stream.close()
            self._route.stats.open_streams -= 1
            self.stream = None

    async def _whole(self, status: int, sent: CIMultiDict[str], body: bytes) -> web.StreamResponse:
        self.close()
        if len(body) < LARGE_BYTES:
            return web.Response(status=status, headers=sent, body=body)
        response, self._is_spent = web.StreamResponse(status=status, headers=sent), True
        self._route.outlet.stamp(self.request, response)
        await write_large(self.request, response, body, self._route.settings.timeouts.request)
        return response

    def _agent_headers(self) -> Mapping[str, str] | None:
        return self.call.reply_headers if self.call else None

    def _own_headers(self, agents: Mapping[str, str] | None) -> CIMultiDict[str]:
        binding, asked = self.incoming.binding, self.request.headers
        own = headers.translated(agents or {}, binding.dialect.extension_header)
        prefers_own_type = isinstance(binding, Rest) and (
            _A2A_JSON in asked.get("Accept", "") or _A2A_JSON in asked.get("Content-Type", "")
        )
        own[hdrs.CONTENT_TYPE] = _A2A_JSON if prefers_own_type else "application/json"
        return own

    def _stream_response(self) -> web.StreamResponse:
        if self.is_verbatim:
            sent = headers.passed_on(self._agent_headers() or {}, same_body=False)
        else:
            sent = self._own_headers(self._agent_headers())
        sent["Content-Type"] = "text/event-stream"
        sent.setdefault("Cache-Control", "no-store")
        sent["X-Accel-Buffering"] = "no"  # or an nginx in front holds events back
        response = web.StreamResponse(headers=sent)
        self._route.outlet.stamp(self.request, response)
        return response
