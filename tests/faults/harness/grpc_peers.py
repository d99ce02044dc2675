"""A gRPC agent that leaves each call for the test to answer, and a gRPC caller.

Both build their messages with the SDK's own classes, and none of the bridge's code.
"""

import queue
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from a2a.compat.v0_3 import a2a_v0_3_pb2
from a2a.types import a2a_pb2

from tests.faults.harness.connection import PATIENCE
from tests.faults.harness.speakers import V0_3, V1_0
from tests.support.process import free_port

UNLIMITED = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
METHODS = {"send": "SendMessage", "stream": "SendStreamingMessage", "get": "GetTask"}


class Proto:
    """The messages of one version."""

    def __init__(self, speaker, types):
        self.speaker, self.types = speaker, types
        self.is_new = speaker is V1_0
        self.service = types.DESCRIPTOR.services_by_name["A2AService"].full_name

    def request(self, operation="send", text="ping", **fields):
        if operation == "get":
            named = {"id": text} if self.is_new else {"name": f"tasks/{text}"}
            return self.types.GetTaskRequest(**named, **fields)
        message = {"message_id": str(uuid.uuid4()), "role": "ROLE_USER"}
        message["parts" if self.is_new else "content"] = [{"text": text}]
        return self.types.SendMessageRequest(
            **{"message" if self.is_new else "request": message}, **fields
        )

    def message_in(self, request):
        return request.message if self.is_new else request.request

    def task(self, state, text=None):
        task = {"id": "task-1", "context_id": "context-1", "status": self.status(state)}
        return task | ({"artifacts": [self.artifact(text)]} if text else {})

    def status(self, state):
        return {"state": f"TASK_STATE_{state.upper()}"}

    def artifact(self, text):
        return {"artifact_id": "artifact-1", "parts": [{"text": text}]}

    def gist(self, value):
        """The text of a task or an event, or else its state."""
        inner = value if type(value) is self.types.Task else value.ListFields()[0][1]
        artifacts = [inner.artifact] if hasattr(inner, "artifact") else []
        if artifacts := artifacts or getattr(inner, "artifacts", ()):
            return artifacts[0].parts[0].text
        return self.types.TaskState.Name(inner.status.state).removeprefix("TASK_STATE_").lower()


PROTO_1_0, PROTO_0_3 = Proto(V1_0, a2a_pb2), Proto(V0_3, a2a_v0_3_pb2)


class GrpcRequest:
    """A call as it reached the agent. Its handler does what the test puts in `_steps`."""

    def __init__(self, proto, method, body, context):
        self.proto, self.method, self.body, self.context = proto, method, body, context
        self.metadata = dict(context.invocation_metadata())
        self.seconds_left = context.time_remaining()
        self.sent = 0
        self._steps, self._ended = queue.SimpleQueue(), threading.Event()
        context.add_callback(self._ended.set)
        context.add_callback(self.end)

    @property
    def params(self):
        types = self.proto.types
        kind = types.GetTaskRequest if self.method == "GetTask" else types.SendMessageRequest
        return kind.FromString(self.body)

    def is_dropped(self):
        return self._ended.wait(PATIENCE)

    def send(self, message):
        self._steps.put(message if type(message) is bytes else message.SerializeToString())

    def event(self, **fields):
        self.send(self.proto.types.StreamResponse(**fields))

    def open_stream(self):
        self.event(task=self.proto.task("working"))

    def chunk(self, text):
        ids = {"task_id": "task-1", "context_id": "context-1"}
        self.event(artifact_update=ids | {"artifact": self.proto.artifact(text)})

    def finish_stream(self):
        ids = {"task_id": "task-1", "context_id": "context-1"}
        self.event(status_update=ids | {"status": self.proto.status("completed")})
        self.end()

    def answer(self, text="pong", **more):
        task, types = self.proto.task("completed", text) | more, self.proto.types
        is_get = self.method == "GetTask"
        self.send(types.Task(**task) if is_get else types.SendMessageResponse(task=task))
        self.end()

    def refuse(self, code, text):
        self._steps.put((code, text))

    def end(self):
        self._steps.put(None)

    def replies(self):
        while (step := self._steps.get()) is not None:
            if type(step) is tuple:
                self.context.abort(*step)
            yield step
            self.sent += 1


class GrpcAgent(grpc.GenericRpcHandler):
    """It can be stopped, and started again on the same port."""

    def __init__(self, proto):
        self.proto, self.port = proto, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.requests = []
        self._unanswered = queue.SimpleQueue()
        self._server = None

    def open(self, credentials=None):
        self._server = grpc.server(ThreadPoolExecutor(32), [self], options=UNLIMITED)
        if credentials:
            self._server.add_secure_port(self.address, credentials)
        else:
            self._server.add_insecure_port(self.address)
        self._server.start()

    def close(self):
        if self._server:
            self._server.stop(None).wait()

    def expect(self):
        try:
            return self._unanswered.get(timeout=PATIENCE)
        except queue.Empty:
            raise AssertionError("no call reached the agent") from None

    def message_ids(self):
        sends = (one for one in self.requests if one.method.startswith("Send"))
        return [self.proto.message_in(one.params).message_id for one in sends]

    def service(self, details):
        _, service, method = details.method.split("/")
        if service != self.proto.service:
            return None

        def take(body, context):
            request = GrpcRequest(self.proto, method, body, context)
            if method == "GetTask" and b"task-1" not in body:  # Discovery asks for no real task.
                context.abort(grpc.StatusCode.NOT_FOUND, "TaskNotFoundError: none such")
            self.requests.append(request)
            self._unanswered.put(request)
            return request.replies()

        return grpc.unary_stream_rpc_method_handler(take)  # One reply is the same on the wire.


class GrpcCaller:
    def __init__(self, proto, address, credentials=None, private=()):
        self.proto, self.address, self._private = proto, address, private
        options = [*UNLIMITED, ("grpc.use_local_subchannel_pool", 1)]
        if credentials:
            self.channel = grpc.secure_channel(address, credentials, options)
        else:
            self.channel = grpc.insecure_channel(address, options)

    def call(self, operation="send", text="ping", *, body=None, fields=None, **how):
        """A future, or for a stream an iterator."""
        types, path = self.proto.types, f"/{self.proto.service}/{METHODS[operation]}"
        if body is None:
            body = self.proto.request(operation, text, **fields or {}).SerializeToString()
        how.setdefault("timeout", 2 * PATIENCE)
        if operation == "stream":
            return self.channel.unary_stream(path, None, types.StreamResponse.FromString)(
                body, **how
            )
        kind = types.Task if operation == "get" else types.SendMessageResponse
        return self.channel.unary_unary(path, None, kind.FromString).future(body, **how)

    def answer(self, call):
        return self.proto.gist(call.result())

    def event(self, call):
        return self.proto.gist(next(call))

    def events(self, call):
        return list(map(self.proto.gist, call))

    def error(self, call):
        """The name of the status that ends the call, and its text."""
        shown = f"{call.details()} {call.trailing_metadata()}"
        assert not any(address in shown for address in self._private), shown
        return call.code().name, call.details()


def channel_credentials(authority, identity=None):
    files = (identity["key_file"], identity["cert_file"]) if identity else ()
    return grpc.ssl_channel_credentials(
        *(Path(one).read_bytes() for one in (authority.ca_file, *files))
    )


class GrpcRoutes:
    """Puts gRPC on either side of a stage's routes, and checks them when the test ends."""

    def __init__(self):
        self._agents, self._callers = [], []

    def agent_behind(self, route, proto):
        """The route's HTTP agent goes on to serve only the card, which names the gRPC port."""
        agent = GrpcAgent(proto)
        card = proto.speaker.card("Scripted agent", f"elsewhere.example:{agent.port}")
        for interface in card.get("supportedInterfaces", ()):
            interface["protocolBinding"] = "GRPC"
        card |= {} if proto.is_new else {"preferredTransport": "GRPC"}
        route.agent.on_card = lambda request: request.respond(200, card)
        route.agent.on_call = lambda request: request.respond(404, {})
        route.settings["agent"] = {}
        route.private += (f":{agent.port}", "ipv4:")
        self._agents.append(agent)
        return agent

    def caller_of(self, route, proto, credentials=None):
        route.settings["grpc"] = {"listen": f"127.0.0.1:{free_port()}"}
        return self.caller_at(route.settings["grpc"]["listen"], proto, credentials, route.private)

    def caller_at(self, address, proto, credentials=None, private=()):
        self._callers.append(caller := GrpcCaller(proto, address, credentials, private))
        return caller

    def close(self):
        for caller in self._callers:
            caller.channel.close()
        for agent in self._agents:
            agent.close()
            assert len(set(agent.message_ids())) == len(agent.message_ids())
