"""Replies that a caller may fall behind on. One that stalls is cut off."""

import asyncio
import os
import select
from collections.abc import Awaitable

from aiohttp import web

from a2a_bridge.agent.buffers import BUFFERS

_SLICE_BYTES = 2**20


async def write_large(
    request: web.BaseRequest, response: web.StreamResponse, body: bytes, seconds: float
) -> None:
    """In slices, so that it is never copied whole. The caller has `seconds` for each."""
    response.content_length = len(body)
    view = memoryview(body)
    with BUFFERS.holding(len(body)):
        await response.prepare(request)
        for start in range(0, len(body), _SLICE_BYTES):
            await _or_hang_up(request, response.write(view[start : start + _SLICE_BYTES]), seconds)
        await end_and_flush(request, response, seconds)


async def end_and_flush(
    request: web.BaseRequest, response: web.StreamResponse, seconds: float
) -> None:
    """Ends a reply, and waits until the kernel has it all. A stop would lose the rest."""
    await _or_hang_up(request, _flush_to_kernel(request, response), seconds)


def hang_up(request: web.BaseRequest) -> None:
    if request.transport:
        request.transport.abort()


async def _flush_to_kernel(request: web.BaseRequest, response: web.StreamResponse) -> None:
    """Asks the socket, because a TLS transport does not count what waits beneath it."""
    await response.write_eof()
    await asyncio.sleep(0)  # uvloop writes at the end of the loop's turn
    while (socket := request.get_extra_info("socket")) and _is_full(socket.fileno()):
        await _until_writable(socket.fileno())


def _is_full(descriptor: int) -> bool:
    if descriptor < 0:
        return False
    poll = select.poll()
    poll.register(descriptor, select.POLLOUT)
    return not poll.poll(0)


async def _until_writable(descriptor: int) -> None:
    loop, is_writable = asyncio.get_running_loop(), asyncio.Event()
    duplicate = os.dup(descriptor)  # the loop lets nobody else watch a transport's own
    try:
        loop.add_writer(duplicate, is_writable.set)
        await is_writable.wait()
    finally:
        loop.remove_writer(duplicate)
        os.close(duplicate)


async def _or_hang_up(request: web.BaseRequest, writing: Awaitable[None], seconds: float) -> None:
    try:
        async with asyncio.timeout(seconds):
            await writing
    except TimeoutError:
        hang_up(request)
        raise ConnectionResetError from None
