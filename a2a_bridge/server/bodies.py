"""A request's body, within the route's limits."""

import asyncio
import io

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError, HttpVersion11

from a2a_bridge.agent.buffers import BUFFERS, SMALL_BYTES
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError

ACCEPTED_CODINGS = "gzip, deflate"
# aiohttp lets `br` and `zstd` this far only if it decodes them. Some clients put the charset here.
_READABLE = ("", "identity", "gzip", "deflate", "br", "zstd", "utf-8")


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
            raise _too_large(limit)
        if SMALL_BYTES < size <= limit:
            await BUFFERS.for_request().grow_request(size)
        if size <= limit and not content.at_eof():
            _invite_body(request)
            async with asyncio.timeout(seconds):
                while size <= limit and not content.at_eof():
                    size += body.write(await content.readany())
                    if SMALL_BYTES < size <= limit:
                        await BUFFERS.for_request().grow_request(size)
    except TimeoutError:
        message = f"The request did not arrive within timeouts.request ({seconds:g} s)"
        raise errors.CALLER_TOO_SLOW(message) from None
    except (web.RequestPayloadError, HttpProcessingError):
        error = errors.INVALID_REQUEST("The body's Content-Encoding or framing is broken")
        raise error.mark(status=400) from None
    except A2AError:
        body.close()  # or the error's traceback would hold it
        raise
    if size > limit:
        raise _too_large(limit)
    return body.getvalue()


def has_unknown_coding(request: web.BaseRequest) -> bool:
    codings = ",".join(request.headers.getall(hdrs.CONTENT_ENCODING, ()))
    return request.body_exists and codings.lower() not in _READABLE


def unknown_coding() -> A2AError:
    message = f"The body's Content-Encoding must be one of: {ACCEPTED_CODINGS}"
    return errors.INVALID_REQUEST(message).mark(status=415)


def _too_large(limit: int) -> A2AError:
    return errors.TOO_LARGE(f"The request is larger than limits.body_bytes ({limit})")


def _invite_body(request: web.BaseRequest) -> None:
    is_waiting = request.headers.get("Expect", "").lower() == "100-continue"
    if is_waiting and request.version >= HttpVersion11 and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
