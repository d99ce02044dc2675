"""A caller's webhook, and the agent's posts to the relay URLs that it was given in its place."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import urlsplit

import orjson

from benchmarks.peers import http
from benchmarks.peers.answers import Answers
from benchmarks.peers.checks import expect, timestamp_of
from benchmarks.peers.script import PLAIN
from benchmarks.peers.versions import OLD, Json, Version
from benchmarks.processes import HOST, free_port

_TOKEN_HEADER = "x-a2a-notification-token"
_TOKEN = "t" * 32


class Webhook:
    def __init__(self, version: Version, port: int) -> None:
        self.config = {"url": f"http://{HOST}:{port}/hook", "token": _TOKEN}
        self._version = version
        self._posts: asyncio.Queue[tuple[str | None, bytes]] = asyncio.Queue()

    async def expect_ends(self, task_ids: list[str]) -> None:
        """Waits to be told once of the end of each of these tasks, and of nothing else."""
        expect(sorted([await self._next_ended() for _ in task_ids]), sorted(task_ids))

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Python 3.11 logs a handler that is cancelled, as an idle one is when the loop ends.
        ends = asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError
        with closing(writer), suppress(*ends):
            while True:
                _, headers = await http.read_head(reader)
                body = await http.read_body(reader, headers)
                writer.write(http.whole("HTTP/1.1 200 OK", {}, b""))
                self._posts.put_nowait((headers.get(_TOKEN_HEADER), body))

    async def _next_ended(self) -> str:
        token, body = await self._posts.get()
        version, post = self._version, orjson.loads(body)
        task = version.unwrapped(post)
        stored = Answers(version, task["id"]).stored_task(PLAIN, timestamp_of(task))
        expect([token, post], [_TOKEN, version.result("task", stored)])
        return task["id"]


@asynccontextmanager
async def listening(version: Version) -> AsyncIterator[Webhook]:
    port = free_port()
    webhook = Webhook(version, port)
    with closing(await asyncio.start_server(webhook.converse, HOST, port)):
        yield webhook


async def notify_of_ends(version: Version, configs: dict[str, Json]) -> None:
    """Posts on one connection, for each task id. A 0.3 agent posts tasks, and a 1.0 one updates."""
    relay = urlsplit(next(iter(configs.values()))["url"])
    reader, writer = await asyncio.open_connection(relay.hostname, relay.port)
    with closing(writer):
        for task_id, config in configs.items():
            answers, now = Answers(version, task_id), version.now()
            post = answers.stored_task(PLAIN, now) if version is OLD else answers.closing(now)
            line = f"POST {urlsplit(config['url']).path} HTTP/1.1"
            headers = {"Host": relay.netloc, "Content-Type": "application/json"}
            headers[_TOKEN_HEADER] = config["token"]
            writer.write(http.whole(line, headers, orjson.dumps(post)))
            (_, status, *_), headers = await http.read_head(reader)
            await http.read_body(reader, headers)
            expect(status, "200")
