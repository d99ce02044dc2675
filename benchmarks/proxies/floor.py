"""The floor, a plain aiohttp pass-through: python -m benchmarks.proxies.floor PORT UPSTREAM"""

import asyncio
import sys
from collections.abc import AsyncIterator, Mapping

import aiohttp
import uvloop
from aiohttp import web
from aiohttp.typedefs import Handler
from multidict import CIMultiDict

from benchmarks.processes import HOST
from benchmarks.proxies.settings import release_unused_memory, tune_process

SESSION = web.AppKey("session", aiohttp.ClientSession)

_NOT_FORWARDED = frozenset({
    *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer"),
    *("transfer-encoding", "upgrade", "host", "content-length"),
})  # fmt: skip


async def forward(request: web.Request) -> web.StreamResponse:
    async with request.app[SESSION].request(
        request.method,
        request.rel_url,
        headers=end_to_end(request.headers),
        data=await request.read(),
        allow_redirects=False,
    ) as reply:
        headers = end_to_end(reply.headers)
        if reply.content_type != "text/event-stream":
            return web.Response(status=reply.status, headers=headers, body=await reply.read())
        response = web.StreamResponse(status=reply.status, headers=headers)
        await response.prepare(request)
        async for data in reply.content.iter_any():
            await response.write(data)
        return response


def end_to_end(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict(
        [(name, value) for name, value in headers.items() if name.lower() not in _NOT_FORWARDED]
    )


def serve(handler: Handler, port: int, upstream: str) -> None:
    async def session(app: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(
            upstream,
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        ) as app[SESSION]:
            releasing = asyncio.create_task(release_unused_memory())
            yield
            releasing.cancel()

    app = web.Application(client_max_size=32 * 2**20)
    app.cleanup_ctx.append(session)
    app.router.add_route("*", "/{path:.*}", handler)
    tune_process()
    web.run_app(app, host=HOST, port=port, access_log=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    serve(forward, int(sys.argv[1]), sys.argv[2])
