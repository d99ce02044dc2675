from typing import NamedTuple

import pytest

from tests.faults.harness.fixtures import own_stage, shared_stage, stage  # noqa: F401
from tests.faults.harness.grpc_peers import PROTO_0_3, PROTO_1_0, GrpcRoutes
from tests.process.conftest import authority, stranger  # noqa: F401

PAIRINGS = {
    "1.0-to-0.3": (PROTO_1_0, PROTO_0_3),
    "0.3-to-1.0": (PROTO_0_3, PROTO_1_0),
    "pass-through": (PROTO_1_0, PROTO_1_0),
}


class Sides(NamedTuple):
    caller: object
    agent: object
    route: object  # It makes calls over JSON-RPC, in the caller's version.

    def open_stream(self, **how):
        call = self.caller.call("stream", **how)
        request = self.agent.expect()
        request.open_stream()
        assert self.caller.event(call) == "working"
        return call, request

    def round_trip(self, *what, **how):
        call = self.caller.call(*what, **how)
        request = self.agent.expect()
        request.answer("pong")
        assert self.caller.answer(call) == "pong"
        return request


@pytest.fixture
def peers():
    peers = GrpcRoutes()
    yield peers
    peers.close()


@pytest.fixture(params=PAIRINGS.values(), ids=PAIRINGS)
def pairing(request):
    return request.param


@pytest.fixture
def sides_on(peers):
    def build(stage, pairing=PAIRINGS["1.0-to-0.3"], *, is_up=True, top_level=None, **settings):  # noqa: F811
        route = stage.add_route(pairing[0].speaker, pairing[1].speaker, **settings)
        agent = peers.agent_behind(route, pairing[1])
        caller = peers.caller_of(route, pairing[0])
        route.agent.open()
        if is_up:
            agent.open()
        stage.serve(**top_level or {})
        return Sides(caller, agent, route)

    return build


@pytest.fixture
def sides_with(stage, sides_on, pairing):  # noqa: F811
    return lambda **settings: sides_on(stage, pairing, **settings)


@pytest.fixture
def sides(sides_with):
    return sides_with()
