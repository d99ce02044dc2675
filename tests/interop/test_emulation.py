"""Real clients of every version, on real agents whose streaming and push are switched off."""

import json

import pytest

from tests.support.process import BridgeProcess, wait_until

from .harness import cards
from .harness.agents import AgentProcess, route_url
from .harness.events import chunks_in, fold, until
from .harness.listeners import BridgeListeners
from .harness.sdks import (
    JS_03_RPC,
    JS_10_REST,
    PEERS_03,
    PEERS_10,
    PYTHON_03_RPC,
    PYTHON_10_RPC,
    for_pairs,
    pairs,
)

AGENTS = [PYTHON_03_RPC, PYTHON_10_RPC]
PAIRS = pairs(PEERS_10 + PEERS_03, AGENTS[:1]) + pairs([JS_10_REST, JS_03_RPC], AGENTS[1:])


class PlainAgent(AgentProcess):
    def flags(self, descriptor):
        card = cards.card(self.peer, self.url, ["public"]) | {"capabilities": {}}
        return [*super().flags(descriptor), f"--card={json.dumps(card)}"]


@pytest.fixture(scope="module")
def emulating(scratch, cleanup):
    (folder := scratch / "emulation").mkdir()
    agents = {peer: cleanup(PlainAgent(peer, folder)) for peer in AGENTS}
    bridge = BridgeProcess(folder, {})
    bridge.grpc = listeners = BridgeListeners(agents, bridge.port)
    routes = [
        agent.route() | {"emulate": ["streaming", "push"], "grpc": {"listen": listeners.own[peer]}}
        for peer, agent in agents.items()
    ]
    bridge.configure({"grpc": {"listen": listeners.shared}, "routes": routes})
    with bridge:
        for agent in agents.values():
            agent.wait_until_ready()
        yield bridge


@pytest.fixture
def caller(emulating, connect, pair):
    return connect(pair.client, route_url(emulating, pair), emulating.grpc.target(pair))


@for_pairs(PAIRS)
def test_a_task_streams_through_a_pause_and_its_webhook_hears_the_end(caller, gate, webhook):
    asked = list(caller.stream("start; write a; ask Which city?", webhook=webhook.config))
    assert (asked[0].kind, chunks_in(asked)) == ("task", ["a"])
    assert (asked[-1].state, asked[-1].said) == ("input-required", "Which city?")

    task_id = asked[0].task_id
    resumed = caller.stream(f"append b; wait {gate}; append b; complete", task_id=task_id)
    events = until(resumed, "b")
    subscription = caller.subscribe(task_id)
    snapshot = next(subscription)
    gate.open()

    for stream in ([*events, *resumed], [snapshot, *subscription]):
        assert (chunks_in(stream), stream[-1].state) == (["a", "b", "b"], "completed")

    def heard():
        once = {one.headers["webhook-id"]: one.body for one in list(webhook.deliveries)}
        return [caller.dialect.read_event(body) for body in once.values()]

    wait_until(lambda: [one for one in heard() if one.state == "completed"], "the webhook")
    assert fold(heard()) == ["a", "b", "b"]
