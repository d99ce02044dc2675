"""Every way to name a task or context, spelled out in each version and binding."""

import json
import re
from typing import NamedTuple
from urllib.parse import quote
from uuid import uuid4

import grpc
from a2a.compat.v0_3 import a2a_v0_3_pb2
from a2a.types import a2a_pb2
from google.protobuf.json_format import MessageToJson, ParseDict
from google.protobuf.message_factory import GetMessageClass
from yarl import URL

from ..support.callers import envelope
from ..support.memory_agent import WEBHOOK
from ..support.wire import V01, V03, V10

PARKED = "a2a-bridge/parked"
ASK = "input-required"


class Ids(NamedTuple):
    task: str
    context: str


class Answer(NamedTuple):
    """All that a caller can see of it."""

    status: object
    headers: dict
    body: str

    @property
    def is_success(self):
        return self.status in (200, "OK") and '"error"' not in self.body

    @property
    def is_not_found(self):
        return bool(re.search("-32001|TASK_NOT_FOUND", self.body)) or self.status == "NOT_FOUND"

    @property
    def is_unauthenticated(self):
        is_challenge = self.status == 401 and "WWW-Authenticate" in self.headers
        return is_challenge or self.status == "UNAUTHENTICATED"


def _sends(methods, build, references):
    """Each of a message's ids, in a send and in a stream."""
    return {
        f"{kind} with {field}": lambda ids, method=method, value=value: (
            method,
            build(**value(ids)),
        )
        for kind, method in zip(("send", "stream"), methods, strict=True)
        for field, value in {
            "taskId": lambda ids: {"taskId": ids.task},
            "contextId": lambda ids: {"contextId": ids.context},
            "referenceTaskIds": lambda ids: references([ids.task]),
        }.items()
    }


def _plain(ids):
    return {"referenceTaskIds": ids}


def _parked(ids):
    return {"metadata": {PARKED: _plain(ids)}}


def _message_1_0(**fields):
    return {"message": V10.message(ASK, **fields)}


def _message_0_3(**fields):
    return {"message": V03.message(ASK, **fields)}


def _message_0_3_proto(**fields):
    message = {"messageId": "m", "role": "ROLE_USER", "content": [{"text": ASK}]} | fields
    return {"message": message, "configuration": {"blocking": True}}


def _message_0_1(taskId=None, contextId=None, **fields):
    message = V01.message(ASK) | {"metadata": {"turn": str(uuid4())} | fields.get("metadata", {})}
    session = {"sessionId": contextId} if contextId else {}
    return {"id": taskId or str(uuid4()), "message": message} | session


def _config(ids):
    """Its id is the task's, which is also how the versions before 1.0 name a task's default one."""
    return {"id": ids.task, "url": WEBHOOK}


def _task(method):
    return lambda ids: (method, {"id": ids.task})


def _rest(line, body=lambda ids: None):
    return lambda ids: (line.format(quote(ids.task, safe="")), body(ids))


def _rest_calls(prefix, message, references, config):
    configs = f"{prefix}/tasks/{{0}}/pushNotificationConfigs"
    sends = f"POST {prefix}/message:send", f"POST {prefix}/message:stream"
    return _sends(sends, message, references) | {
        "get": _rest(f"GET {prefix}/tasks/{{}}"),
        "cancel": _rest(f"POST {prefix}/tasks/{{}}:cancel", lambda ids: {}),
        "subscribe": _rest(f"POST {prefix}/tasks/{{}}:subscribe"),
        "subscribe by GET": _rest(f"GET {prefix}/tasks/{{}}:subscribe"),
        "set_push": _rest(f"POST {configs}", config),
        "get_push": _rest(f"GET {configs}/{{0}}"),
        "list_push": _rest(f"GET {configs}"),
        "delete_push": _rest(f"DELETE {configs}/{{0}}"),
        "list": lambda ids: (f"GET {prefix}/tasks?contextId={ids.context}", None),
    }


def _address_1_0(method):
    return lambda ids: (method, {"taskId": ids.task, "id": ids.task})


def _address_0_3(verb):
    method = f"tasks/pushNotificationConfig/{verb}"
    return lambda ids: (method, {"id": ids.task, "pushNotificationConfigId": ids.task})


RPC_1_0 = _sends(("SendMessage", "SendStreamingMessage"), _message_1_0, _plain) | {
    "get": _task("GetTask"),
    "cancel": _task("CancelTask"),
    "subscribe": _task("SubscribeToTask"),
    "set_push": lambda ids: (
        "CreateTaskPushNotificationConfig",
        _config(ids) | {"taskId": ids.task},
    ),
    "get_push": _address_1_0("GetTaskPushNotificationConfig"),
    "list_push": lambda ids: ("ListTaskPushNotificationConfigs", {"taskId": ids.task}),
    "delete_push": _address_1_0("DeleteTaskPushNotificationConfig"),
    "list": lambda ids: ("ListTasks", {"contextId": ids.context}),
    "extended_card": lambda ids: ("GetExtendedAgentCard", {}),
}
_BY_ID = {"get": _task("tasks/get"), "cancel": _task("tasks/cancel")}
_BY_ID |= {"subscribe": _task("tasks/resubscribe")}
RPC_0_3 = _sends(("message/send", "message/stream"), _message_0_3, _plain) | {
    **_BY_ID,
    "set_push": lambda ids: (
        "tasks/pushNotificationConfig/set",
        {"taskId": ids.task, "pushNotificationConfig": _config(ids)},
    ),
    "get_push": _address_0_3("get"),
    "list_push": _task("tasks/pushNotificationConfig/list"),
    "delete_push": _address_0_3("delete"),
    "extended_card": lambda ids: ("agent/getAuthenticatedExtendedCard", None),
}
RPC_0_1 = _sends(("tasks/send", "tasks/sendSubscribe"), _message_0_1, _parked) | {
    **_BY_ID,
    "set_push": lambda ids: (
        "tasks/pushNotification/set",
        {"id": ids.task, "pushNotificationConfig": {"url": WEBHOOK}},
    ),
    "get_push": _task("tasks/pushNotification/get"),
}
REST_1_0 = _rest_calls("", _message_1_0, _plain, _config)
REST_1_0["extended_card"] = _rest("GET /extendedAgentCard")
REST_0_3 = _rest_calls(
    "/v1",
    _message_0_3_proto,
    _parked,
    lambda ids: {"parent": f"tasks/{ids.task}", "config": {"pushNotificationConfig": _config(ids)}},
)
REST_0_3["extended_card"] = _rest("GET /v1/card")


def _named(method, form="tasks/{0}", field="name"):
    return lambda ids: (method, {field: form.format(ids.task)})


_CONFIG_NAME = "tasks/{0}/pushNotificationConfigs/{0}"
GRPC_0_3 = _sends(("SendMessage", "SendStreamingMessage"), _message_0_3_proto, _parked) | {
    "get": _named("GetTask"),
    "cancel": _named("CancelTask"),
    "subscribe": _named("TaskSubscription"),
    "set_push": lambda ids: ("CreateTaskPushNotificationConfig", REST_0_3["set_push"](ids)[1]),
    "get_push": _named("GetTaskPushNotificationConfig", _CONFIG_NAME),
    "list_push": _named("ListTaskPushNotificationConfig", field="parent"),
    "delete_push": _named("DeleteTaskPushNotificationConfig", _CONFIG_NAME),
    "extended_card": lambda ids: ("GetAgentCard", {}),
}


async def ask_over_grpc(caller, version, name, params):
    """Like `Speaker.ask`, it reads a stream to its first event."""
    proto = a2a_pb2 if version == "1.0" else a2a_v0_3_pb2
    method = proto.DESCRIPTOR.services_by_name["A2AService"].methods_by_name[name]
    request = ParseDict(params, GetMessageClass(method.input_type)())
    metadata = [(header.lower(), text) for header, text in caller.headers.items()]
    path = f"/{method.containing_service.full_name}/{name}"
    kind = caller.channel.unary_stream if method.server_streaming else caller.channel.unary_unary
    read = GetMessageClass(method.output_type).FromString
    call = kind(path, type(request).SerializeToString, read)(request, metadata=metadata, timeout=30)
    try:
        reply = await (call.read() if method.server_streaming else call)
        return Answer("OK", {}, MessageToJson(reply))
    except grpc.aio.AioRpcError as error:
        shown = [*error.initial_metadata(), *error.trailing_metadata()]
        return Answer(error.code().name, dict(shown), error.details())
    finally:
        call.cancel()


class Speaker(NamedTuple):
    version: str
    binding: str  # as the config has it
    calls: dict

    def __str__(self):
        return f"{self.version}-{self.binding}"

    async def ask(self, caller, name, ids):
        what, params = self.calls[name](ids)
        if self.binding == "grpc":
            return await ask_over_grpc(caller, self.version, what, params)
        headers = caller.headers | ({"A2A-Version": "1.0"} if self.version == "1.0" else {})
        if self.binding == "jsonrpc":
            what, params = "POST ", envelope(what, params)
        verb, path = what.split(" ")
        url = URL(caller.url + path, encoded=True)
        async with caller.session.request(verb, url, json=params, headers=headers) as response:
            # A subscription to a paused task stays open, so a stream is read to its first event.
            is_stream = response.content_type == "text/event-stream"
            body = await (response.content.readuntil(b"\n\n") if is_stream else response.read())
        shown = {name: text for name, text in response.headers.items() if name != "Date"}
        return Answer(response.status, shown, body.decode())

    async def make_task(self, caller):
        answer = await self.ask(caller, "send with taskId", Ids("", ""))
        assert answer.is_success, answer
        reply = json.loads(answer.body)
        reply = reply.get("result", reply)
        task = reply.get("task", reply)
        return Ids(task["id"], task.get("contextId") or task["sessionId"])


SPEAKERS = [
    Speaker("1.0", "jsonrpc", RPC_1_0),
    Speaker("1.0", "http+json", REST_1_0),
    Speaker("1.0", "grpc", RPC_1_0),
    Speaker("0.3", "jsonrpc", RPC_0_3),
    Speaker("0.3", "http+json", REST_0_3),
    Speaker("0.3", "grpc", GRPC_0_3),
    Speaker("0.1", "jsonrpc", RPC_0_1),
]
