"""A 0.3 client of a 0.3 agent sees no change with the bridge between them."""

import json
import re

from .harness.driver import SdkError
from .harness.sdks import (
    JS_03_REST,
    JS_03_RPC,
    PYTHON_03_REST,
    PYTHON_03_RPC,
    Pair,
    for_pairs,
    pairs,
)

# Over HTTP+JSON the two languages' SDKs do not understand each other even without a bridge.
WORKING_PAIRS = [
    *pairs([PYTHON_03_RPC, JS_03_RPC], [PYTHON_03_RPC, JS_03_RPC]),
    Pair(PYTHON_03_REST, PYTHON_03_REST),
    Pair(JS_03_REST, JS_03_REST),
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
    return comparable(lines)


def converse(record, caller, webhook):
    record("send", caller.send_params("say hello"))
    record("send", caller.send_params("start; echo; complete", *ATTACHMENTS))
    task_id = record("stream", caller.send_params("start; ask Which city?"))["taskId"]
    record("stream", caller.send_params("start; write a; append b; complete", task_id=task_id))
    record("get", {"id": task_id})
    record("get", {"id": task_id, "historyLength": 0})
    record("set_push", caller.dialect.write_push(task_id, webhook.config))
    record("get_push", caller.dialect.push_address(task_id, webhook.config["id"]))
    record("send", caller.send_params("start; complete", task_id=task_id))
    record("cancel", {"id": task_id})
    record("get", {"id": "no-such-task"})


def comparable(lines):
    """Numbers the ids in order of appearance, and blanks the times but not their format."""
    numbers = {}
    text = json.dumps(lines, sort_keys=True)
    text = re.sub(UUID, lambda id_: f"id-{numbers.setdefault(id_[0], len(numbers))}", text)
    return json.loads(re.sub(TIME, lambda time: re.sub(r"\d", "0", time[0]), text))
