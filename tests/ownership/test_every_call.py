"""Every operation, from a caller of each version and binding, to an agent of each.

Where the two speak alike the call passes through, and elsewhere it is translated. The agent is a
second bridge, with no notion of a caller, that offers one version of an agent open to all.
"""

from uuid import uuid4

import grpc
import pytest

from a2a_bridge import load_config
from a2a_bridge.app.bridge import Bridge
from a2a_bridge.app.grpc_listeners import GrpcListeners
from a2a_bridge.edge.http.listener import listening
from a2a_bridge.protocol.hub import Operation

from ..support.memory_agent import WEBHOOK, MemoryAgent, make
from ..support.process import free_port
from .conftest import AUTH, ann_and_bob
from .speakers import SPEAKERS, Ids, ask_over_grpc

# No agent of these versions has a method for them.
LACKING = {"0.1": {"extended_card", "delete_push"}}


async def serve(world, name, **route):
    """A bridge with both listeners. Returns a caller with no credentials, ann, and bob."""
    address = f"127.0.0.1:{free_port()}"
    route |= {"name": name, "grpc": {"listen": address}}
    push = {"allow_hosts": ["127.0.0.1"], "allow_public": False}
    config = load_config({"state_dir": world.folder / name, "push": push, "routes": [route]})
    bridge = Bridge(config)
    await world.enter_async_context(bridge.running())
    listeners = GrpcListeners(bridge)
    world.push_async_callback(listeners.close)
    await listeners.open(config)
    http = await world.enter_async_context(listening(bridge.http.handle, "127.0.0.1:0", 30))
    bridge.note_listener_address(http.address)
    options = [("grpc.enable_http_proxy", 0)]
    channel = await world.enter_async_context(grpc.aio.insecure_channel(address, options))
    nobody = world.caller(f"{http.url}/{name}")
    callers = [nobody, *ann_and_bob(nobody)]
    for caller in callers:
        caller.channel = channel
    return callers


def test_the_table_has_every_operation():
    assert {name.split()[0] for name in SPEAKERS[0].calls} == set(Operation)


@pytest.mark.parametrize("speaks", SPEAKERS, ids=str)
async def test_a_task_exists_for_its_owner_only(world, speaks):
    agent = await world.host(MemoryAgent("1.0"))
    upstream, *_ = await serve(world, "agent", upstream=agent.url, versions=[speaks.version])
    pinned = {"version": speaks.version, "binding": speaks.binding}
    nobody, ann, bob = await serve(world, "r", upstream=upstream.url, auth=AUTH, agent=pinned)

    for speaker in SPEAKERS:
        for name in speaker.calls:
            case = f"{name}, in {speaker}"
            anns, never_used = await speaker.make_task(ann), Ids(str(uuid4()), str(uuid4()))
            if "push" in name:
                assert (await speaker.ask(ann, "set_push", anns)).is_success, case
            if speaker.version == "0.1" and "referenceTaskIds" in name:
                anns = await SPEAKERS[0].make_task(ann)  # A reference is to the agent's own id.

            heard = len(agent.requests)
            assert (await speaker.ask(nobody, name, anns)).is_unauthenticated, case
            assert len(agent.requests) == heard, case

            if name == "extended_card":
                assert await speaker.ask(bob, name, anns) == await speaker.ask(ann, name, anns), (
                    case
                )
            elif is_own_name(speaker, speaks, name):
                await check_own_name(agent, speaker, name, bob, anns)
            else:
                refusal = await speaker.ask(bob, name, anns)
                assert len(agent.requests) == heard, case
                assert refusal.is_not_found or (name == "list" and anns.task not in refusal.body), (
                    case
                )
                unused = await speaker.ask(bob, name, never_used)
                assert unused.is_success if is_chosen(speaker, name) else unused == refusal, case

            answer = await speaker.ask(ann, name, anns)
            assert answer.is_success or name in LACKING.get(speaks.version, ()), (case, answer)
            assert not answer.is_not_found, (case, answer)
            assert name != "list" or anns.task in answer.body, case


async def test_a_config_on_grpc_cannot_name_a_second_task(world):
    agent = await world.host(MemoryAgent("1.0"))
    upstream, *_ = await serve(world, "agent", upstream=agent.url, versions=["0.3"])
    _, ann, bob = await serve(world, "r", upstream=upstream.url, auth=AUTH)
    anns, bobs = await make(ann), await make(bob)
    for named, is_success in ((anns, False), (bobs, True)):
        name = f"tasks/{named['id']}/pushNotificationConfigs/c"
        config = {"name": name, "pushNotificationConfig": {"url": WEBHOOK}}
        params = {"parent": f"tasks/{bobs['id']}", "config": config}
        answer = await ask_over_grpc(bob, "0.3", "CreateTaskPushNotificationConfig", params)
        assert answer.is_success is is_success


def is_chosen(speaker, name):
    """Callers may choose these ids, so one that was never used begins a new context or task."""
    return name.endswith("contextId") or (speaker.version == "0.1" and name.endswith(" taskId"))


def is_own_name(speaker, speaks, name):
    return speaker.version == "0.1" != speaks.version and name.endswith(" taskId")


async def check_own_name(agent, speaker, name, bob, anns):
    """The bridge keeps each 0.1 caller's names apart, so the same name makes another task."""
    before = dict(agent.tasks)
    assert (await speaker.ask(bob, name, anns)).is_success
    assert "taskId" not in agent.messages[-1]
    assert len(agent.tasks) == len(before) + 1
