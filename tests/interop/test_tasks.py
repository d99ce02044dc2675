"""Getting and cancelling tasks, and the errors that callers can act on."""

from .harness.errors import TASK_NOT_CANCELABLE, TASK_NOT_FOUND, refused_with


def test_get_returns_the_task_with_its_artifact_and_history(caller):
    script = "start; write done; complete"
    sent = caller.send(script)
    task = caller.get(sent.task_id, historyLength=10)
    assert (task.task_id, task.context_id) == (sent.task_id, sent.context_id)
    assert (task.state, task.chunks, task.history) == ("completed", ["done"], [script])


def test_cancel_stops_a_running_task(caller, gate):
    task_id = caller.send(f"start; wait {gate}", wait=False).task_id
    gate.wait_for_agent()
    assert caller.cancel(task_id).state == "canceled"
    assert caller.get(task_id).state == "canceled"


def test_a_finished_task_is_not_cancelable(caller):
    task = caller.send("start; complete")
    with refused_with(TASK_NOT_CANCELABLE):
        caller.cancel(task.task_id)


def test_an_unknown_task_is_not_found(caller):
    with refused_with(TASK_NOT_FOUND):
        caller.get("no-such-task")
    with refused_with(TASK_NOT_FOUND):
        caller.cancel("no-such-task")
    with refused_with(TASK_NOT_FOUND):
        caller.send("start; complete", task_id="no-such-task")


def test_subscribing_to_an_unknown_task_is_not_found(caller):
    with refused_with(TASK_NOT_FOUND):
        next(caller.subscribe("no-such-task"))
