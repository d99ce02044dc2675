"""A JSON-RPC caller of one version. A reply that is not exactly right raises WrongReply."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

import orjson

from benchmarks.peers import http
from benchmarks.peers.answers import QUESTION, Answers
from benchmarks.peers.checks import WrongReply, expect, result_of, timestamp_of
from benchmarks.peers.script import PLAIN, Script
from benchmarks.peers.versions import NEW, Json, Version
from benchmarks.processes import HOST


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    reader: asyncio.StreamReader


class Caller:
    def __init__(self, port: int, version: Version, path: str = "/", name: str = "alice") -> None:
        self.version = version
        self.largest_reply = 0
        self._port = port
        self._path = path
        self._request_ids = itertools.count(1)
        self._connections: list[asyncio.StreamWriter] = []
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        self._headers = {
            "Host": f"{HOST}:{port}",
            "User-Agent": "benchmarks/1",
            "Accept": "*/*",
            "Authorization": f"Bearer {name:x<64}",
            "Content-Type": "application/json",
        } | ({"A2A-Version": NEW.name} if version is NEW else {})

    def present(self, token: str) -> None:
        self._headers["Authorization"] = f"Bearer {token}"

    async def send(
        self, script: Script = PLAIN, file: str = "", webhook: Json | None = None
    ) -> str:
        """Returns the id of the new task."""
        params = self._send_params(file)
        if webhook:
            params["configuration"][self.version.webhook_key] = webhook
        result = await self.call(self.version.send_method, params, script)
        task = self.version.unwrapped(result)
        answers = Answers(self.version, task["id"])
        expect(result, answers.reply(params["message"], timestamp_of(task)))
        return task["id"]

    async def get(self, task_id: str, script: Script = PLAIN) -> None:
        task = await self.call(self.version.get_method, {"id": task_id}, script)
        expect(task, Answers(self.version, task_id).stored_task(script, timestamp_of(task)))

    async def stream(self, script: Script) -> "Stream":
        """Returns when the first event has come."""
        stream = Stream(self.version, script, self._events(script))
        await stream.start()
        return stream

    async def call(self, method: str, params: Json, script: Script = PLAIN) -> Json:
        request_id = next(self._request_ids)
        async with self._post(request_id, method, params, script) as (status, headers, reader):
            body = await http.read_body(reader, headers)
        self.largest_reply = max(self.largest_reply, len(body))
        return result_of(status, body, request_id)

    def close(self) -> None:
        """Hangs up, on open streams too."""
        for writer in self._connections:
            writer.close()

    async def _events(self, script: Script) -> AsyncIterator[Json]:
        request_id, method = next(self._request_ids), self.version.stream_method
        async with self._post(request_id, method, self._send_params(), script) as response:
            status, headers, reader = response
            if not headers["content-type"].startswith("text/event-stream"):
                body = await http.read_body(reader, headers)
                raise WrongReply(f"HTTP {status} in place of a stream: {body[:300]!r}")
            async for data in _event_data(http.read_chunks(reader)):
                self.largest_reply = max(self.largest_reply, len(data))
                yield result_of(status, data, request_id)

    @asynccontextmanager
    async def _post(
        self, request_id: int, method: str, params: Json, script: Script
    ) -> AsyncIterator[Response]:
        reader, writer = self._idle.pop() if self._idle else await self._connect()
        request = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        headers = self._headers | script.as_headers()
        writer.write(http.whole(f"POST {self._path} HTTP/1.1", headers, orjson.dumps(request)))
        (_, status, *_), headers = await http.read_head(reader)
        yield Response(int(status), headers, reader)
        self._idle.append((reader, writer))

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        reader, writer = await asyncio.open_connection(HOST, self._port)
        self._connections.append(writer)
        return reader, writer

    def _send_params(self, file: str = "") -> Json:
        version = self.version
        parts = [version.text(QUESTION), *([version.file(file)] if file else [])]
        message = version.message(f"message-{next(self._request_ids):028}", "user", parts)
        return {"message": message, "configuration": version.waiting()}


class Stream:
    def __init__(self, version: Version, script: Script, events: AsyncIterator[Json]) -> None:
        self.events = events
        self._version = version
        self._script = script

    async def start(self) -> None:
        event = await self._next()
        task = self._version.unwrapped(event)
        self._answers = Answers(self._version, task["id"])
        expect(event, self._answers.opening(timestamp_of(task)))

    async def finish(self) -> None:
        for number in range(self._script.chunks):
            expect(await self._next(), self._answers.chunk(self._script, number))
        self._expect_closing(await self._next())
        expect([surplus async for surplus in self.events], [])

    def place_of(self, event: Json) -> int:
        """Where the agent put this event among those that follow the first."""
        if artifact := self._version.unwrapped(event).get("artifact"):
            number = int(artifact["parts"][0]["text"].split()[0])
            expect(event, self._answers.chunk(self._script, number))
            return number
        self._expect_closing(event)
        return self._script.chunks

    def _expect_closing(self, event: Json) -> None:
        expect(event, self._answers.closing(timestamp_of(self._version.unwrapped(event))))

    async def _next(self) -> Json:
        if (event := await anext(self.events, None)) is None:
            raise WrongReply("the stream ended early")
        return event


async def _event_data(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Every proxy here writes an event as one `data:` line. Other lines are blank or comments."""
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                yield line.removeprefix(b"data:")
    expect(rest, b"")
