"""One HTTP request as the pipeline's `Edge`: its body in, and a reply, stream or error out."""

import asyncio
import io
from collections.abc import Awaitable, Callable, Mapping

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError, HttpVersion11
from multidict import CIMultiDict

from a2a_bridge.agent.buffers import BUFFERS, SMALL_BYTES
from a2a_bridge.agent.transport import Reply
from a2a_bridge.edge import headers
from a2a_bridge.edge.failures import too_large, too_slow
from a2a_bridge.edge.http.event_stream import EventStream
from a2a_bridge.edge.http.writing import end_and_flush, hang_up, write_large
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol import errors, sse
from a2a_bridge.protocol.bindings import CallerRequest, JsonRpc, Rest
from a2a_bridge.protocol.clients import quirks_of_client
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import STREAMS, Call
from a2a_bridge.protocol.registry import NEWEST

ACCEPTED_CODINGS = "gzip, deflate"
# aiohttp lets `br` and `zstd` this far only if it decodes them. Some clients put the charset here.
_READABLE = ("", "identity", "gzip", "deflate", "br", "zstd", "utf-8")
_A2A_JSON = "application/a2a+json"
_TRY_AGAIN = (errors.OVERLOADED, errors.SHUTTING_DOWN, errors.STORE_UNAVAILABLE)
_API_KEY_LOCATIONS = {"header": "headers", "query": "query", "cookie": "cookies"}

# It adds what every response needs, just before the response leaves.
AddCommonHeaders = Callable[[web.BaseRequest, web.StreamResponse], None]


class HttpEdge:
    """A small reply is left in `response`, for aiohttp to send. Any other is written here."""

    def __init__(
        self,
        route: Route,
        http: web.BaseRequest,
        request: CallerRequest,
        add_common_headers: AddCommonHeaders,
    ) -> None:
        self.request = request
        self.headers = http.headers
        self.peer = http.remote or ""
        self.response: web.StreamResponse | None = None
        self._route = route
        self._http = http
        self._add_common_headers = add_common_headers
        self._stream: EventStream | None = None
        self._is_committed = False  # The response has no room left for an error.

    def headers_for_agent(self) -> CIMultiDict[str]:
        return headers.for_agent(self.headers)

    def api_key(self, location: str, name: str) -> str:
        return str(getattr(self._http, _API_KEY_LOCATIONS[location]).get(name, ""))

    def certificate(self) -> bytes:
        tls = self._http.get_extra_info("ssl_object")
        return (tls and tls.getpeercert(binary_form=True)) or b""

    def base_url(self) -> str:
        http = self._http
        return self._route.proxies.base_url(self.peer, http.scheme, http.headers, http.forwarded)

    def read_body(self, limit: int) -> Awaitable[bytes]:
        return read_body(self._http, limit, self._route.settings.timeouts.request)

    async def send_reply(self, body: bytes, agent_headers: Mapping[str, str] | None) -> None:
        await self._send_whole(200, self._own_headers(agent_headers), body)

    async def pass_reply(self, reply: Reply) -> None:
        passed = headers.passed_on(reply.headers, same_body=True)
        await self._send_whole(reply.status, passed, reply.body)

    def expect_stream(self, call: Call, *, passes_through: bool) -> None:
        self._call: Call | None = call
        self._passes_through = passes_through
        self._stream = self._stream or self._new_stream()

    def send_events(self, events: list[bytes]) -> Awaitable[None]:
        assert self._stream
        data = b"".join(events)
        if self._passes_through and (data.startswith(b"id: ") or b"\nid: " in data):
            self._stream.heartbeat = sse.HEARTBEAT_AFTER_IDS
        return self._stream.write(data)

    async def end_stream(self) -> None:
        assert self._stream
        if self.response is None:
            await self._stream.write(b"")
        assert self.response is not None
        self._is_committed = True
        self.close()
        await end_and_flush(self._http, self.response, self._route.settings.timeouts.stream_idle)

    async def send_error(self, error: A2AError) -> None:
        if self._is_committed:
            hang_up(self._http)
            raise ConnectionResetError
        binding, is_open = self.request.binding, self.response is not None
        reply = error.verbatim if isinstance(error.verbatim, Reply) and not is_open else None
        # Clients take any 200 for a stream, and one that holds no event for an empty success.
        is_jsonrpc_stream = self.request.operation in STREAMS and isinstance(binding, JsonRpc)
        if reply and not (is_jsonrpc_stream and reply.status < 300):
            await self.pass_reply(reply)
        elif isinstance(error.verbatim, bytes):
            await self._end_with(error.verbatim)
        elif is_open or (is_jsonrpc_stream and not error.status and self._needs_error_event()):
            own = binding.error_event(self.request.id, error)
            await self._end_with(sse.frame(reply.body.strip()) if reply else own)
        elif reply:
            await self.pass_reply(reply._replace(status=error.status or error.kind.http[NEWEST]))
        else:
            status, body = binding.error(self.request.id, error)
            sent = self._own_headers(error.headers)
            if error.kind in _TRY_AGAIN:
                sent[hdrs.RETRY_AFTER] = "1"
            status = (error.status or error.kind.http[NEWEST]) if is_jsonrpc_stream else status
            await self._send_whole(status, sent, body)

    def close(self) -> None:
        if self._stream:
            self._stream.close()
            self._stream = None

    def _needs_error_event(self) -> bool:
        reads_plain = self.request.binding.dialect.traits.reads_plain_stream_errors
        return not reads_plain or quirks_of_client(self.headers).needs_error_event

    async def _end_with(self, event: bytes) -> None:
        if self._stream is None:
            self._call, self._passes_through, self._stream = None, False, self._new_stream()
        await self._stream.write(event)
        await self.end_stream()

    async def _send_whole(self, status: int, sent: CIMultiDict[str], body: bytes) -> None:
        self.close()
        if len(body) < SMALL_BYTES:  # It fits the socket's buffer, so writing it never waits.
            self.response = web.Response(status=status, headers=sent, body=body)
            return
        self.response, self._is_committed = web.StreamResponse(status=status, headers=sent), True
        self._add_common_headers(self._http, self.response)
        await write_large(self._http, self.response, body, self._route.settings.timeouts.request)

    def _own_headers(self, agent_headers: Mapping[str, str] | None) -> CIMultiDict[str]:
        binding, asked = self.request.binding, self.headers
        own = headers.translated(agent_headers or {}, binding.dialect.extension_header)
        prefers_own_type = isinstance(binding, Rest) and (
            _A2A_JSON in asked.get("Accept", "") or _A2A_JSON in asked.get("Content-Type", "")
        )
        own[hdrs.CONTENT_TYPE] = _A2A_JSON if prefers_own_type else "application/json"
        return own

    def _new_stream(self) -> EventStream:
        return EventStream(self._http, self._route.settings.timeouts, self._stream_response)

    def _stream_response(self) -> web.StreamResponse:
        agent_headers = self._call.reply_headers if self._call else None
        if self._passes_through:
            sent = headers.passed_on(agent_headers or {}, same_body=False)
        else:
            sent = self._own_headers(agent_headers)
        sent[hdrs.CONTENT_TYPE] = "text/event-stream"
        sent.setdefault(hdrs.CACHE_CONTROL, "no-store")
        sent["X-Accel-Buffering"] = "no"  # An nginx in front would hold events back.
        self.response = web.StreamResponse(headers=sent)
        self._add_common_headers(self._http, self.response)
        return self.response


async def read_body(request: web.BaseRequest, limit: int, seconds: float) -> bytes:
    """The limits count bytes after decompression, as they arrive and not as they are declared."""
    if hdrs.CONTENT_ENCODING in request.headers and has_unknown_coding(request):
        raise unknown_coding()
    # One growing buffer: a list of pieces, once joined, leaves a hole in the heap as large again.
    content, body, size = request.content, io.BytesIO(), 0
    try:
        if content.is_eof():  # the usual case, which needs no timer
            size = body.write(content.read_nowait())
        elif (request.content_length or 0) > limit:
            raise too_large(limit)
        if SMALL_BYTES < size <= limit:
            await BUFFERS.for_request().grow_request(size)
        if size <= limit and not content.at_eof():
            _send_100_continue(request)
            async with asyncio.timeout(seconds):
                while size <= limit and not content.at_eof():
                    piece, _ = await content.readchunk()  # `readany` would copy, to join pieces.
                    size += body.write(piece)
                    if SMALL_BYTES < size <= limit:
                        await BUFFERS.for_request().grow_request(size)
    except TimeoutError:
        raise too_slow(seconds) from None
    except (web.RequestPayloadError, HttpProcessingError):
        error = errors.INVALID_REQUEST("The body's Content-Encoding or framing is broken")
        raise error.mark(status=400) from None
    except A2AError:
        body.close()  # or the error's traceback would hold it
        raise
    if size > limit:
        raise too_large(limit)
    return body.getvalue()


def has_unknown_coding(request: web.BaseRequest) -> bool:
    codings = ",".join(request.headers.getall(hdrs.CONTENT_ENCODING, ()))
    return request.body_exists and codings.lower() not in _READABLE


def unknown_coding() -> A2AError:
    message = f"The body's Content-Encoding must be one of: {ACCEPTED_CODINGS}"
    return errors.INVALID_REQUEST(message).mark(status=415)


def _send_100_continue(request: web.BaseRequest) -> None:
    is_waiting = request.headers.get("Expect", "").lower() == "100-continue"
    if is_waiting and request.version >= HttpVersion11 and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
