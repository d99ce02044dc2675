"""The floor plus the SDK's types and conversions: python -m benchmarks.proxies.sdk PORT UPSTREAM

It knows only the three methods that are measured, and turns each caller's version into the other.
It has the bridge's JSON library and writes each read's events together, so that what it shows is
the cost of the SDK's conversions.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import orjson
from a2a.compat.v0_3 import conversions
from a2a.compat.v0_3 import types as old
from a2a.types import a2a_pb2 as new
from aiohttp import ClientResponse, web
from google.protobuf.json_format import MessageToDict, ParseDict
from pydantic import BaseModel

from benchmarks.proxies.floor import SESSION, end_to_end, serve

Json = dict[str, Any]
Conversion = Callable[[Json], Json]


class Translation(NamedTuple):
    version: str
    method: str
    params: Conversion
    result: Conversion


def dump(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def send_to_old(params: Json) -> Json:
    request = ParseDict(params, new.SendMessageRequest())
    return dump(conversions.to_compat_send_message_request(request, 0).params)


def send_to_new(params: Json) -> Json:
    request = old.SendMessageRequest.model_validate({"id": 0, "params": params})
    return MessageToDict(conversions.to_core_send_message_request(request))


def get_to_old(params: Json) -> Json:
    request = ParseDict(params, new.GetTaskRequest())
    return dump(conversions.to_compat_get_task_request(request, 0).params)


def get_to_new(params: Json) -> Json:
    request = old.GetTaskRequest.model_validate({"id": 0, "params": params})
    return MessageToDict(conversions.to_core_get_task_request(request))


def task_to_old(task: Json) -> Json:
    return dump(conversions.to_compat_task(ParseDict(task, new.Task())))


def task_to_new(task: Json) -> Json:
    return MessageToDict(conversions.to_core_task(old.Task.model_validate(task)))


def event_to_old(event: Json) -> Json:
    response = ParseDict(event, new.StreamResponse())
    return dump(conversions.to_compat_stream_response(response).result)


def event_to_new(event: Json) -> Json:
    result = OLD_EVENTS[event["kind"]].model_validate(event)
    response = old.SendStreamingMessageSuccessResponse(result=result)
    return MessageToDict(conversions.to_core_stream_response(response))


OLD_EVENTS = {
    "task": old.Task,
    "message": old.Message,
    "status-update": old.TaskStatusUpdateEvent,
    "artifact-update": old.TaskArtifactUpdateEvent,
}
TRANSLATIONS = {
    "SendMessage": Translation("0.3", "message/send", send_to_old, event_to_new),
    "SendStreamingMessage": Translation("0.3", "message/stream", send_to_old, event_to_new),
    "GetTask": Translation("0.3", "tasks/get", get_to_old, task_to_new),
    "message/send": Translation("1.0", "SendMessage", send_to_new, event_to_old),
    "message/stream": Translation("1.0", "SendStreamingMessage", send_to_new, event_to_old),
    "tasks/get": Translation("1.0", "GetTask", get_to_new, task_to_old),
}


async def translate(request: web.Request) -> web.StreamResponse:
    call = orjson.loads(await request.read())
    version, method, convert_params, convert_result = TRANSLATIONS[call["method"]]
    body = orjson.dumps(call | {"method": method, "params": convert_params(call["params"])})
    headers = end_to_end(request.headers)
    headers["A2A-Version"] = version
    async with request.app[SESSION].post(request.rel_url, headers=headers, data=body) as reply:
        if reply.content_type == "text/event-stream":
            return await relay_events(request, reply, convert_result)
        body = converted(await reply.read(), convert_result)
        return web.Response(status=reply.status, headers=end_to_end(reply.headers), body=body)


async def relay_events(
    request: web.Request, reply: ClientResponse, convert: Conversion
) -> web.StreamResponse:
    response = web.StreamResponse(status=reply.status, headers=end_to_end(reply.headers))
    await response.prepare(request)
    rest = b""
    async for data in reply.content.iter_any():
        *events, rest = (rest + data).split(b"\n\n")
        bodies = (converted(event.removeprefix(b"data:"), convert) for event in events)
        await response.write(b"".join(b"data: %b\n\n" % body for body in bodies))
    return response


def converted(body: bytes, convert: Conversion) -> bytes:
    reply = orjson.loads(body)
    return orjson.dumps(reply | {"result": convert(reply["result"])})


if __name__ == "__main__":
    serve(translate, int(sys.argv[1]), sys.argv[2])
