"""Credentials on gRPC, on both sides of a real process, with the official SDK's stubs."""

import uuid

import grpc
import pytest
from a2a.compat.v0_3 import a2a_v0_3_pb2, a2a_v0_3_pb2_grpc
from a2a.types import a2a_pb2, a2a_pb2_grpc

from ..support.cards import card
from ..support.issuer import new_key
from ..support.process import free_port
from ..support.wire import V10
from ..support.world import eventually
from .conftest import bearing, listed, send, status

UNAUTHENTICATED = grpc.StatusCode.UNAUTHENTICATED
SEND = a2a_pb2.SendMessageRequest(
    message={"message_id": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}]}
)
SEND_0_3 = a2a_v0_3_pb2.SendMessageRequest(
    request={"message_id": "m", "role": "ROLE_USER", "content": [{"text": "hi"}]}
)


def token_in_metadata(token):
    return [("authorization", f"Bearer {token}")]


async def failure_of(rpc):
    with pytest.raises(grpc.aio.AioRpcError) as raised:
        await rpc
    return raised.value


async def test_callers_are_verified_as_on_http(start, agent, issuer):
    address = f"127.0.0.1:{free_port()}"
    route = {
        "grpc": {"listen": address},
        "auth": {"jwt": issuer.jwt, "api_keys": {"crm": "key-of-crm"}},
        "agent": {"caller_header": "X-Caller"},
    }
    bridge, caller = await start(agent, **route)
    await eventually(lambda: bridge.logged("serving"))
    async with grpc.aio.insecure_channel(address) as channel:
        new, old = a2a_pb2_grpc.A2AServiceStub(channel), a2a_v0_3_pb2_grpc.A2AServiceStub(channel)
        versions = [(new, SEND), (old, SEND_0_3)]
        wrong = [[], token_in_metadata(issuer.token(exp=1)), [("x-api-key", "key-of-nobody")]]

        for stub, request in versions:
            for metadata in wrong:
                refusal = await failure_of(stub.SendMessage(request, metadata=metadata))
                assert refusal.code() == UNAUTHENTICATED
                assert refusal.trailing_metadata()["www-authenticate"].startswith("Bearer ")
            refusal = await failure_of(stub.SendStreamingMessage(request).read())
            assert refusal.code() == UNAUTHENTICATED
        with_no_message_yet = channel.stream_unary("/lf.a2a.v1.A2AService/SendMessage")(timeout=10)
        assert await with_no_message_yet.code() == UNAUTHENTICATED
        assert agent.requests == []

        ann = [*token_in_metadata(issuer.token()), ("x-caller", "root")]
        made = [(await stub.SendMessage(one, metadata=ann)).task.id for stub, one in versions]
        await new.SendMessage(SEND, metadata=[("x-api-key", "key-of-crm")])
        issuer.go_down()
        unknown_key = token_in_metadata(issuer.token(new_key()))
        outage = await failure_of(new.SendMessage(SEND, metadata=unknown_key))

    assert outage.code() == grpc.StatusCode.UNAVAILABLE
    assert set(await listed(bearing(caller, issuer.token()))) == set(made)
    sent = agent.headers_of("message/send")
    assert [headers.getall("X-Caller") for headers in sent] == [["ann"], ["ann"], ["crm"]]
    assert not any("Authorization" in one or "X-API-Key" in one for one in sent)


class GuardedAgent(a2a_pb2_grpc.A2AServiceServicer):
    def __init__(self):
        self.accepts = lambda token: token.startswith("granted-")
        self.shown = []

    async def GetTask(self, request, context):
        await self._check(context)
        await context.abort(grpc.StatusCode.NOT_FOUND, "Task not found")

    async def SendMessage(self, request, context):
        await self._check(context)
        ids = {"id": str(uuid.uuid4()), "context_id": "c"}
        return a2a_pb2.SendMessageResponse(task=ids | {"status": {"state": "TASK_STATE_COMPLETED"}})

    async def SendStreamingMessage(self, request, context):
        yield a2a_pb2.StreamResponse(task=(await self.SendMessage(request, context)).task)

    async def _check(self, context):
        token = dict(context.invocation_metadata()).get("authorization", "").removeprefix("Bearer ")
        self.shown.append(token)
        if not self.accepts(token):
            await context.abort(UNAUTHENTICATED, f"{token} is no good")


@pytest.mark.parametrize("other_key", ["key-of-crm", "another-key"])
async def test_a_shared_listener_verifies_callers_as_early_as_it_can(start, agent, other_key):
    address, is_common = f"127.0.0.1:{free_port()}", other_key == "key-of-crm"
    routes = [
        {"name": name, "upstream": agent.url, "auth": {"api_keys": {"crm": key}}}
        for name, key in (("other", other_key), ("r", "key-of-crm"))
    ]
    settings = {"routes": routes, "grpc": {"listen": address}, "timeouts": {"request": 0.5}}
    bridge, _ = await start(agent, settings)
    await eventually(lambda: bridge.logged("serving"))
    async with grpc.aio.insecure_channel(address) as channel:
        send_message = a2a_pb2_grpc.A2AServiceStub(channel).SendMessage
        request = a2a_pb2.SendMessageRequest(tenant="r", message=SEND.message)

        with_no_message_yet = channel.stream_unary("/lf.a2a.v1.A2AService/SendMessage")(timeout=10)
        assert (await with_no_message_yet.code() == UNAUTHENTICATED) is is_common
        refusal = await failure_of(send_message(request, metadata=[("x-api-key", "another-key")]))
        assert refusal.code() == UNAUTHENTICATED
        assert agent.requests == []

        assert (await send_message(request, metadata=[("x-api-key", "key-of-crm")])).task.id
    if is_common:
        await eventually(lambda: bridge.logged("refused a gRPC call unread"))


async def test_an_agent_on_grpc_gets_the_bridges_token_and_one_renewal(world, start, issuer):
    server, guarded = grpc.aio.server(), GuardedAgent()
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(guarded, server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    world.push_async_callback(server.stop, None)
    card_server = await world.agent("1.0")
    card_server.set_card(card("1.0", f"127.0.0.1:{port}", "GRPC"))
    _, caller = await start(card_server, agent={"oauth": issuer.oauth, "binding": "grpc"})

    assert await status(bearing(caller, "its-own")) == 200
    assert set(guarded.shown) == set(issuer.granted)

    guarded.accepts = lambda token: token != issuer.granted[0]
    assert len(await caller.events("SendStreamingMessage", message=V10.message())) == 1
    guarded.accepts = lambda _: False
    response = await send(caller)

    assert (response.status, b"granted-" in response.body) == (502, False)
    first, second, third = issuer.granted
    assert guarded.shown[-4:] == [first, second, second, third]
