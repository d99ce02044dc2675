"""Streams and subscriptions."""

from .harness.events import chunks_in, until


def assert_ends_at(state, events, caller):
    """The last event brings the state, and for a 0.3 caller it alone is `final`."""
    assert (events[-1].kind, events[-1].state) == ("status", state)
    final = [event for event in events if event.final]
    assert final == ([events[-1]] if caller.peer.sdk.version == "0.3" else [])


def test_a_message_is_streamed_alone(caller):
    assert [(event.kind, event.said) for event in caller.stream("say hi")] == [("message", "hi")]


def test_chunks_arrive_while_the_agent_is_still_writing(caller, gate):
    stream = caller.stream(f"start; write a; wait {gate}; append b; append_last c; complete")
    events = until(stream, "a")
    gate.open()
    events += stream

    assert events[0].kind == "task"
    assert chunks_in(events) == ["a", "b", "c"]
    assert_ends_at("completed", events, caller)


def test_chunks_say_how_they_join(caller):
    events = caller.stream("start; write a; append b; append_last c; complete")
    flags = [(event.append, event.last_chunk) for event in events if event.kind == "artifact"]
    assert flags == [(False, False), (True, False), (True, True)]


def test_a_paused_task_resumes_by_stream(caller):
    asked = list(caller.stream("start; ask Which city?"))
    assert_ends_at("input-required", asked, caller)
    assert asked[-1].said == "Which city?"

    task_id = asked[0].task_id
    resumed = list(caller.stream("start; write Oslo; complete", task_id=task_id))
    assert {event.task_id for event in resumed} == {task_id}
    assert chunks_in(resumed) == ["Oslo"]
    assert_ends_at("completed", resumed, caller)


def test_a_subscription_opens_with_a_snapshot_and_runs_to_the_end(caller, gate):
    script = f"start; write a; append b; wait {gate}; append c; append_last d; complete"
    task_id = caller.send(script, wait=False).task_id
    caller.poll(task_id, lambda task: task.chunks == ["a", "b"])

    subscription = caller.subscribe(task_id)
    snapshot = next(subscription)
    assert (snapshot.kind, snapshot.state, snapshot.chunks) == ("task", "working", ["a", "b"])
    gate.open()
    events = [snapshot, *subscription]

    assert chunks_in(events) == ["a", "b", "c", "d"]
    assert_ends_at("completed", events, caller)
