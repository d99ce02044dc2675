"""The official Go clients call agents of the other version through the bridge."""

import pytest

from tests.interop.harness import cards
from tests.interop.harness.driver import SdkError
from tests.interop.harness.errors import TASK_NOT_CANCELABLE, TASK_NOT_FOUND, refused_with
from tests.interop.harness.events import fold, until
from tests.interop.harness.sdks import JS_03_REST, PYTHON_03_REST

# Go holds a scheme's scopes as a plain list in both versions.
REQUIREMENTS = cards.SECURITY_03["security"]


def test_a_send_gets_a_message(caller):
    reply = caller.send("say Hello")
    assert (reply.kind, reply.role, reply.said) == ("message", "agent", "Hello")


def test_a_send_gets_the_finished_task(caller):
    task = caller.send("start; write Hello; complete")
    assert (task.kind, task.state, task.chunks) == ("task", "completed", ["Hello"])


def test_a_stream_brings_each_chunk_as_it_is_written(caller, gate):
    stream = caller.stream(f"start; write one; wait {gate}; append_last two; complete")
    events = until(stream, "one")
    gate.open()
    events += stream
    assert events[0].kind == "task"
    assert fold(events) == ["one", "two"]
    assert events[-1].state == "completed"


def test_a_get_finds_the_task(caller):
    sent = caller.send("start; write Hello; complete")
    task = caller.get(sent.task_id)
    assert (task.task_id, task.state, task.chunks) == (sent.task_id, "completed", ["Hello"])


def test_a_cancel_ends_the_task(caller):
    task = caller.send("start; ask Why?")
    assert caller.cancel(task.task_id).state == "canceled"
    assert caller.get(task.task_id).state == "canceled"


def test_a_subscription_follows_the_task_to_its_end(caller, gate):
    script = f"start; write one; wait {gate}; append_last two; complete"
    task_id = until(caller.stream(script), "one")[0].task_id
    subscription = caller.subscribe(task_id)
    events = [next(subscription)]
    gate.open()
    events += subscription
    assert fold(events) == ["one", "two"]
    assert events[-1].state == "completed"


def test_a_get_of_an_unknown_task_raises_that_error(caller):
    with refused_with(TASK_NOT_FOUND):
        caller.get("unknown")


def test_a_cancel_of_a_finished_task_raises_that_error(caller):
    task = caller.send("start; complete")
    with refused_with(TASK_NOT_CANCELABLE):
        caller.cancel(task.task_id)


def test_an_early_error_on_a_subscription_is_raised_as_that_error(caller):
    with refused_with(TASK_NOT_FOUND):
        list(caller.subscribe("unknown"))


def test_an_early_error_on_a_stream_is_raised_as_that_error(caller, pair):
    caller.send("say Hello")  # A client that cannot connect at all would also raise.
    # These two agents fail without naming the cause, so all that can arrive is an error.
    cause_is_lost = pair.agent in (PYTHON_03_REST, JS_03_REST)
    with pytest.raises(SdkError) if cause_is_lost else refused_with(TASK_NOT_FOUND):
        list(caller.stream("start; complete", task_id="unknown"))


def test_a_subscription_to_a_finished_task_is_never_an_empty_success(caller):
    task = caller.send("start; complete")
    # The 1.0 conformance kit wants this refusal as plain JSON, of which Go keeps only the status.
    with pytest.raises(SdkError, match=r"UnsupportedOperationError|HTTP status: 400"):
        list(caller.subscribe(task.task_id))


@pytest.mark.parametrize("operation", ["card", "extended_card"])
def test_a_card_keeps_its_security(caller, operation):
    card = caller.call(operation)
    if caller.peer.sdk.version == "1.0":
        requirements = [requirement["schemes"] for requirement in card["securityRequirements"]]
    else:
        requirements = card["security"]
    assert requirements == REQUIREMENTS
    assert card["securitySchemes"] == caller.dialect.SECURITY["securitySchemes"]
