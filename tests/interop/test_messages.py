"""Sending, and what a message can hold."""

import base64
import json

from .harness.dialects import DIALECTS

# Every byte value, at a length that needs padding: no text decoding or second base64 survives it.
BINARY = base64.b64encode(bytes(range(256))).decode()

CONTENT = [
    {"text": 'Grüße, 世界 🌍\n"quoted"\\'},
    # Keys that a translator would rewrite if it looked into the user's data.
    {"data": {"kind": "task", "snake_case": [1.5, True, "x"], "status": {"state": "working"}}},
    {"raw": BINARY, "mediaType": "application/octet-stream"},
    {"url": "https://files.example/a%20b.pdf?page=2", "mediaType": "application/pdf"},
]
LABELLED = [
    {"raw": BINARY, "mediaType": "image/png", "filename": "naïve.png"},
    {"text": "noted", "metadata": {"source_id": "a", "role": "user"}},
]


def echoed(caller, parts):
    return caller.send("start; echo; complete", *parts).parts


def test_a_message_gets_a_message_in_reply(caller):
    reply = caller.send("say hello")
    assert (reply.kind, reply.role, reply.said) == ("message", "agent", "hello")


def test_text_data_file_bytes_and_file_links_are_echoed_exactly(caller):
    assert echoed(caller, CONTENT) == CONTENT


def test_file_names_and_part_metadata_are_echoed_exactly(caller):
    assert echoed(caller, LABELLED) == LABELLED


def test_the_agent_reads_the_parts_that_were_sent(caller, pair):
    """An echo alone would hide a fault that the way back undoes."""
    [report] = caller.send("start; report; complete", *CONTENT).chunks
    read_part = DIALECTS[pair.agent.sdk.version].read_part
    assert [read_part(part) for part in json.loads(report)] == CONTENT


def test_a_blocking_send_returns_the_finished_task(caller, gate):
    pending = caller.start_send(f"start; wait {gate}; write done; complete")
    gate.wait_for_agent()
    gate.open()
    [task] = pending
    assert (task.kind, task.state, task.chunks) == ("task", "completed", ["done"])


def test_a_non_blocking_send_returns_while_the_agent_works(caller, gate):
    task = caller.send(f"start; wait {gate}; write done; complete", wait=False)
    assert task.state in ("submitted", "working")
    gate.open()
    assert caller.finished(task.task_id).chunks == ["done"]


def test_a_paused_task_resumes_by_send(caller):
    paused = caller.send("start; ask Which city?")
    assert (paused.state, paused.said) == ("input-required", "Which city?")
    resumed = caller.send("start; write Oslo; complete", task_id=paused.task_id)
    assert (resumed.state, resumed.chunks) == ("completed", ["Oslo"])
    assert (resumed.task_id, resumed.context_id) == (paused.task_id, paused.context_id)


def test_a_failed_task_keeps_its_reason(caller):
    task = caller.send("start; fail Out of paper")
    assert (task.state, task.said) == ("failed", "Out of paper")
