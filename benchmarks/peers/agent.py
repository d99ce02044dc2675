"""The canned agent: python -m benchmarks.peers.agent PORT VERSION"""

import asyncio
import random
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress

import orjson
import uvloop

from benchmarks.peers import http
from benchmarks.peers.answers import TASK_PREFIX, Answers, card, new_task_id
from benchmarks.peers.script import Script
from benchmarks.peers.versions import VERSIONS, Json, Version
from benchmarks.processes import HOST

RELEASE_PATH = "/release"
WEBHOOKS_PATH = "/webhooks"  # gives up the configs that sends have brought, by task id

_OK = "HTTP/1.1 200 OK"
_JSON = {"Content-Type": "application/json"}
_STREAM_HEAD = http.head(_OK, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
_ERROR_PAGE = http.whole("HTTP/1.1 500 Oops", {"Content-Type": "text/html"}, b"<h1>Oops</h1>")
_TASK_NOT_FOUND = {"code": -32001, "message": "Task not found"}
_METHOD_NOT_FOUND = {"code": -32601, "message": "Method not found"}


class Agent:
    def __init__(self, port: int, version: Version) -> None:
        self._port = port
        self._version = version
        self._gate = asyncio.Event()
        self._webhooks: dict[str, Json] = {}

    async def serve(self) -> None:
        server = await asyncio.start_server(self._converse, HOST, self._port, backlog=4096)
        await server.serve_forever()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while not writer.is_closing():
                await self._answer(reader, writer)

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        (verb, path, _), headers = await http.read_head(reader)
        body, script = await http.read_body(reader, headers), Script.from_headers(headers)
        if verb == "GET":
            writer.write(_json_reply(card(self._version.interface(f"http://{HOST}:{self._port}/"))))
        elif path == RELEASE_PATH:
            self._gate.set()
            self._gate = asyncio.Event()
            writer.write(_json_reply({}))
        elif path == WEBHOOKS_PATH:
            writer.write(_json_reply(self._webhooks))
            self._webhooks = {}
        else:
            await self._call(orjson.loads(body), script, writer)

    async def _call(self, request: Json, script: Script, writer: asyncio.StreamWriter) -> None:
        envelope = {"jsonrpc": "2.0", "id": request["id"]}
        if request["method"] == self._version.stream_method:
            await Stream(self._version, envelope, script, writer).play(self._gate)
        elif request["method"] == self._version.send_method and script.fault:
            _misbehave(script, writer)
        else:
            reply = _unsized_reply if script.unsized else _json_reply
            writer.write(reply(envelope | self._outcome(request, script)))

    def _outcome(self, request: Json, script: Script) -> Json:
        version, params = self._version, request["params"]
        if request["method"] == version.send_method:
            task_id = new_task_id()
            if webhook := params.get("configuration", {}).get(version.webhook_key):
                self._webhooks[task_id] = webhook
            return {"result": Answers(version, task_id).reply(params["message"], version.now())}
        if request["method"] != version.get_method:
            return {"error": _METHOD_NOT_FOUND}
        if not params["id"].startswith(TASK_PREFIX):
            return {"error": _TASK_NOT_FOUND}
        return {"result": Answers(version, params["id"]).stored_task(script, version.now())}


class Stream:
    """Each event is an HTTP chunk of its own, as real servers write them."""

    def __init__(
        self, version: Version, envelope: Json, script: Script, writer: asyncio.StreamWriter
    ) -> None:
        self._version = version
        self._envelope = envelope
        self._script = script
        self._writer = writer

    async def play(self, gate: asyncio.Event) -> None:
        events = self._events()
        await self._write(_STREAM_HEAD)
        if self._script.held:
            await self._write(http.chunk(next(events)))
            await gate.wait()
        if self._script.fault == "cut":
            await self._break_off(events)
        elif self._script.fault == "silence":
            await self._write(http.chunk(next(events)))
        elif self._script.piece_bytes:
            await self._trickle(b"".join(events), self._script.piece_bytes)
        elif self._script.interval is None:
            await self._write(b"".join(map(http.chunk, events)) + http.LAST_CHUNK)
        else:
            await self._pace(events, self._script.interval)

    async def _pace(self, events: Iterator[bytes], interval: float) -> None:
        due = time.monotonic() + random.uniform(0, interval)  # real streams do not keep in step
        for event in events:
            await asyncio.sleep(due - time.monotonic())
            await self._write(http.chunk(event))
            due += interval
        await self._write(http.LAST_CHUNK)

    async def _trickle(self, data: bytes, size: int) -> None:
        for start in range(0, len(data), size):
            await self._write(http.chunk(data[start : start + size]))
            # Long enough for each piece to be read alone. The loop's timers are ten times coarser.
            time.sleep(0.0001)  # noqa: ASYNC251
        await self._write(http.LAST_CHUNK)

    async def _break_off(self, events: Iterator[bytes]) -> None:
        *complete, last = events
        await self._write(b"".join(map(http.chunk, [*complete, last[: len(last) // 2]])))
        self._writer.close()

    def _events(self) -> Iterator[bytes]:
        answers = Answers(self._version, new_task_id())
        yield self._event(answers.opening(self._version.now()))
        for number in range(self._script.chunks):
            yield self._event(answers.chunk(self._script, number))
        yield self._event(answers.closing(self._version.now()))

    def _event(self, result: Json) -> bytes:
        return b"data: %b\n\n" % orjson.dumps(self._envelope | {"result": result})

    async def _write(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        self._writer.write(data)
        await self._writer.drain()


def _misbehave(script: Script, writer: asyncio.StreamWriter) -> None:
    """Silence needs no code."""
    if script.fault == "html":
        writer.write(_ERROR_PAGE)
    elif script.fault == "reset":
        http.reset(writer)


def _json_reply(value: Json) -> bytes:
    return http.whole(_OK, _JSON, orjson.dumps(value))


def _unsized_reply(value: Json) -> bytes:
    head = http.head(_OK, _JSON | {"Transfer-Encoding": "chunked"})
    return head + http.chunk(orjson.dumps(value)) + http.LAST_CHUNK


if __name__ == "__main__":
    uvloop.run(Agent(int(sys.argv[1]), VERSIONS[sys.argv[2]]).serve())
