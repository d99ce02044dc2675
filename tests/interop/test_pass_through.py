"""A client of an agent of its own version and binding sees no change through the bridge."""

import json
import re

from .harness.dialects import without
from .harness.driver import SdkError
from .harness.sdks import (
    GRPC,
    JS_03_GRPC,
    JS_03_REST,
    JS_03_RPC,
    JS_10_GRPC,
    PYTHON_03_GRPC,
    PYTHON_03_REST,
    PYTHON_03_RPC,
    PYTHON_10_GRPC,
    Pair,
    for_pairs,
    pairs,
)

# Over HTTP+JSON and gRPC the two languages' 0.3 SDKs misread each other even without a bridge.
WORKING_PAIRS = [
    *pairs([PYTHON_03_RPC, JS_03_RPC], [PYTHON_03_RPC, JS_03_RPC]),
    Pair(PYTHON_03_REST, PYTHON_03_REST),
    Pair(JS_03_REST, JS_03_REST),
    Pair(PYTHON_03_GRPC, PYTHON_03_GRPC),
    Pair(JS_03_GRPC, JS_03_GRPC),
    *pairs([PYTHON_10_GRPC, JS_10_GRPC], [PYTHON_10_GRPC, JS_10_GRPC]),
]
ATTACHMENTS = [{"data": {"n": 1}}, {"raw": "AP8=", "mediaType": "image/png", "filename": "a.png"}]
UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
TIME = r"\d{4}-\d\d-\d\dT[\d:.]+"


@for_pairs(WORKING_PAIRS)
def test_a_conversation_is_the_same_with_and_without_the_bridge(bridged, direct, pair, webhook):
    assert transcript(bridged(pair), webhook) == transcript(direct(pair), webhook)


def transcript(caller, webhook):
    """All that the SDK hands to its user, errors included."""
    lines = []

    def record(operation, params):
        try:
            lines.extend(caller.start(operation, params))
        except SdkError as error:
            lines.append(str(error).replace(caller.url, "/"))
        return lines[-1]

    converse(record, caller, webhook)
    return comparable(lines, caller.peer.binding)


def converse(record, caller, webhook):
    record("send", caller.send_params("say hello"))
    record("send", caller.send_params("start; echo; complete", *ATTACHMENTS))
    asked = record("stream", caller.send_params("start; ask Which city?"))
    task_id = caller.dialect.read_event(asked).task_id
    record("stream", caller.send_params("start; write a; append b; complete", task_id=task_id))
    record("get", {"id": task_id})
    record("get", {"id": task_id, "historyLength": 0})
    record("set_push", caller.dialect.write_push(task_id, webhook.config))
    record("get_push", caller.dialect.push_address(task_id, webhook.config["id"]))
    record("send", caller.send_params("start; complete", task_id=task_id))
    record("cancel", {"id": task_id})
    record("get", {"id": "no-such-task"})


def comparable(lines, binding):
    """Numbers the ids in order of appearance, and blanks the times but not their format."""
    numbers = {}
    text = json.dumps(lines, sort_keys=True)
    text = re.sub(UUID, lambda id_: f"id-{numbers.setdefault(id_[0], len(numbers))}", text)
    if binding == GRPC:
        # A time has no format on this wire, and the tenant depends on whose card was read.
        return json.loads(re.sub(TIME, "time", text), object_hook=lambda o: without(o, "tenant"))
    return json.loads(re.sub(TIME, lambda time: re.sub(r"\d", "0", time[0]), text))
