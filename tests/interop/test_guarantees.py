"""What 1.0 promises its callers, kept on 0.3 agents that never promised it."""

from .harness.errors import UNSUPPORTED_OPERATION, refused_with
from .harness.events import fold, until
from .harness.sdks import NEW_TO_OLD, for_pairs


@for_pairs(NEW_TO_OLD)
def test_subscribers_of_a_running_task_fold_what_the_agent_wrote(caller, gate):
    script = f"start; write a; wait {gate}; append b; append c; append_last d; complete"
    task_id = caller.send(script, wait=False).task_id
    caller.poll(task_id, lambda task: task.chunks == ["a"])

    subscriptions = [caller.subscribe(task_id), caller.subscribe(task_id)]
    snapshots = [next(subscription) for subscription in subscriptions]
    gate.open()

    for snapshot, subscription in zip(snapshots, subscriptions, strict=True):
        assert (snapshot.kind, snapshot.state) == ("task", "working")
        assert_completes_with(["a", "b", "c", "d"], [snapshot, *subscription])


@for_pairs(NEW_TO_OLD)
def test_a_subscription_to_a_paused_task_follows_it_live_once_resumed(caller, gate):
    snapshot, subscription = subscribe_to_paused_task(caller)
    script = f"start; append b; wait {gate}; append c; append_last d; complete"
    caller.send(script, task_id=snapshot.task_id, wait=False)
    events = [snapshot, *until(subscription, "b")]
    gate.open()
    assert_completes_with(["a", "b", "c", "d"], [*events, *subscription])


@for_pairs(NEW_TO_OLD)
def test_a_subscription_to_a_paused_task_misses_nothing_of_a_sudden_end(caller):
    snapshot, subscription = subscribe_to_paused_task(caller)
    caller.send("start; append b; append_last c; complete", task_id=snapshot.task_id)
    assert_completes_with(["a", "b", "c"], [snapshot, *subscription])


@for_pairs(NEW_TO_OLD)
def test_a_finished_task_takes_no_subscriber_and_no_message(caller):
    task_id = caller.send("start; complete").task_id
    with refused_with(UNSUPPORTED_OPERATION):
        next(caller.subscribe(task_id))
    with refused_with(UNSUPPORTED_OPERATION):
        caller.send("start; complete", task_id=task_id)
    with refused_with(UNSUPPORTED_OPERATION):
        next(caller.stream("start; complete", task_id=task_id))


def subscribe_to_paused_task(caller):
    subscription = caller.subscribe(caller.send("start; write a; ask Go on?").task_id)
    snapshot = next(subscription)
    assert (snapshot.kind, snapshot.state, snapshot.chunks) == ("task", "input-required", ["a"])
    return snapshot, subscription


def assert_completes_with(chunks, events):
    assert fold(events) == chunks
    assert events[-1].state == "completed"
