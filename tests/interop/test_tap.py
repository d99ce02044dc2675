"""A tap shows the SDKs' gRPC calls as JSON, masked as any other."""

import json
from contextlib import closing

import pytest

from tests.support.process import is_listening, wait_until
from tests.support.tap import Tap

from .harness.errors import TASK_NOT_FOUND, refused_with
from .harness.sdks import (
    JS_03_GRPC,
    JS_10_GRPC,
    PYTHON_03_GRPC,
    PYTHON_10_GRPC,
    Pair,
    for_pairs,
    route_name,
)

PAIRS = [
    Pair(JS_10_GRPC, PYTHON_03_GRPC),
    Pair(JS_03_GRPC, PYTHON_10_GRPC),
    Pair(JS_10_GRPC, PYTHON_10_GRPC),
]
SCRIPT = "start; write Confidential; complete"


@pytest.fixture
def tap(bridge, pair):
    wait_until(lambda: is_listening(bridge.admin_port), "the admin listener")
    with closing(Tap(bridge.admin_port, route=route_name(pair.agent))) as tap:
        yield tap


def bodies(steps):
    assert not [step for step in steps if "fault" in step]
    return {step["step"]: json.dumps(step.get("body")) for step in steps if "own" not in step}


@for_pairs(PAIRS)
def test_grpc_messages_events_and_statuses_are_readable(caller, tap):
    caller.send(SCRIPT)
    sent = bodies(tap.call())
    list(caller.stream(SCRIPT))
    streamed = bodies(tap.call())
    with refused_with(TASK_NOT_FOUND):
        caller.get("nobody")
    refused = bodies(tap.call())

    for side in ("caller", "agent"):
        assert f'"text": "<string of {len(SCRIPT)}>"' in sent[f"{side}_request"]
        assert "TASK_STATE_COMPLETED" in sent[f"{side}_reply"]
        assert "TASK_STATE_COMPLETED" in streamed[f"{side}_event"]
    assert "NOT_FOUND" in refused["agent_failure"] and "NOT_FOUND" in refused["caller_error"]
    assert "Confidential" not in json.dumps([sent, streamed])
