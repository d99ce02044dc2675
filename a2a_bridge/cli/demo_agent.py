"""The demo's agent: it shouts back what it is told, and knows only A2A 0.3."""

import asyncio
from collections.abc import Callable
from copy import deepcopy
from typing import Any
from uuid import uuid4

from aiohttp import web

from a2a_bridge.protocol import errors, jsontext, sse
from a2a_bridge.protocol.cards import WELL_KNOWN
from a2a_bridge.protocol.hub import SENDS, Json, Operation
from a2a_bridge.protocol.registry import JSONRPC, VERSION_0_3

_WIRE = JSONRPC[VERSION_0_3]
_MAX_TASKS = 1000


class ShoutingAgent:
    def __init__(self) -> None:
        self.on_traffic: Callable[[str, Json], None] = lambda what, value: None
        self._tasks: dict[str, Json] = {}

    def application(self) -> web.Application:
        """The Compose example runs this."""
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self.handle)
        return app

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if (request.method, request.path) == ("GET", WELL_KNOWN[0]):
            return await self._card(request)
        if (request.method, request.path) == ("POST", "/"):
            return await self._call(request)
        raise web.HTTPNotFound

    async def _card(self, request: web.BaseRequest) -> web.Response:
        skill = {
            "id": "shout",
            "name": "Shout",
            "description": "Upper-cases text",
            "tags": ["demo"],
        }
        return web.json_response({
            "name": "Shouter",
            "description": "Shouts back what it is told",
            "version": "1",
            "protocolVersion": "0.3.0",
            "url": f"http://{request.host}/",
            "capabilities": {"streaming": True},
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [skill],
        })  # fmt: skip

    async def _call(self, request: web.BaseRequest) -> web.StreamResponse:
        call = await request.json()
        try:
            return await self._answer(request, call)
        except errors.A2AError as error:
            _, body = _WIRE.error(call.get("id"), error)
            return web.Response(body=body, content_type="application/json")

    async def _answer(self, request: web.BaseRequest, call: Json) -> web.StreamResponse:
        operation, params = _checked(call)
        if operation is Operation.GET:
            if params["id"] not in self._tasks:
                raise errors.TASK_NOT_FOUND("There is no such task")
            return web.json_response(_envelope(call, self._tasks[params["id"]]))
        self.on_traffic("receives", call)
        task, words = self._new_task(params["message"])
        if operation is Operation.STREAM:
            return await self._stream(request, call, task, words)
        return web.json_response(self._said(call, task))

    def _new_task(self, message: Json) -> tuple[Json, list[Json]]:
        text = " ".join(part.get("text", "") for part in message["parts"]).upper()
        task = {
            "kind": "task",
            "id": _short_id(),
            "contextId": message.get("contextId", _short_id()),
        }
        task["status"] = {"state": "completed"}
        task["artifacts"] = [{"artifactId": "shout", "parts": [{"kind": "text", "text": text}]}]
        self._tasks[task["id"]] = task
        if len(self._tasks) > _MAX_TASKS:
            del self._tasks[next(iter(self._tasks))]
        return task, [{"kind": "text", "text": word} for word in text.split()]

    async def _stream(
        self, request: web.BaseRequest, call: Json, task: Json, words: list[Json]
    ) -> web.StreamResponse:
        ids = {"taskId": task["id"], "contextId": task["contextId"]}
        events: list[Json] = [task | {"status": {"state": "working"}, "artifacts": []}]
        for position, word in enumerate(words):
            artifact = {"artifactId": "shout", "parts": [word]}
            events.append(
                {"kind": "artifact-update", **ids, "artifact": artifact, "append": position > 0}
            )
        events.append({"kind": "status-update", **ids, "status": task["status"], "final": True})
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for event in events:
            await asyncio.sleep(0.15)
            await response.write(sse.frame(jsontext.dumps(self._said(call, event))))
        return response

    def _said(self, call: Json, result: Json) -> Json:
        envelope = _envelope(call, result)
        self.on_traffic("sends", envelope)
        return envelope


def _checked(call: Json) -> tuple[Operation, Json]:
    operation = _WIRE.operations.get(call["method"])
    if operation is None or operation not in (*SENDS, Operation.GET):
        kind = errors.UNSUPPORTED_OPERATION if operation else errors.METHOD_NOT_FOUND
        raise kind("The demo's agent only takes messages and shows their tasks")
    try:
        return operation, _WIRE.dialect.read_params(operation, deepcopy(call.get("params")))
    except errors.Malformed as fault:
        raise fault.blame_caller() from None


def _envelope(call: Json, result: Any) -> Json:
    return {"jsonrpc": "2.0", "id": call.get("id"), "result": result}


def _short_id() -> str:
    return uuid4().hex[:6]
