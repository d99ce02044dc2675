"""The subscribe race. The first get reads at 0.01 s, and the subscription takes hold at 0.03 s."""

import asyncio
from itertools import combinations_with_replacement
from random import Random

import pytest

from a2a_bridge.guarantees.subscribing import Subscriptions
from a2a_bridge.protocol import errors, tasks
from a2a_bridge.protocol.errors import A2AError

from ..support.wire import V10
from .simulation import OldAgent, folded, run_without_waiting, subscribe

either_sdk = pytest.mark.parametrize("like_javascript", [False, True], ids=["python", "javascript"])


def subscribers(script, like_javascript=False, starts=(0,), max_bytes=10**6):
    async def scene():
        agent, subscriptions = OldAgent(like_javascript), Subscriptions(max_bytes)
        watchers = (subscribe(subscriptions, agent, after) for after in starts)
        _, *seen = await asyncio.gather(agent.play(script), *watchers)
        assert agent.subscribers == []
        return seen

    return run_without_waiting(scene())


def states(events):
    return [event.value["status"]["state"] for event in events if "status" in event.value]


@either_sdk
def test_every_interleaving_of_three_chunks_and_the_end(like_javascript):
    moments = [0.005, 0.015, 0.025, 0.035, 0.045, 0.055, 0.065, 0.3, 0.525, 0.535, 1.7]
    for times in combinations_with_replacement(moments, 4):
        if times[-1] > 0.01:
            steps = ["x:a", "x:b", "x:c", "completed"]
            script = [
                (at + n / 1e4, step) for n, (at, step) in enumerate(zip(times, steps, strict=True))
            ]
            [events] = subscribers(script, like_javascript)
            assert (folded(events), states(events)[-1]) == ({"x": "abc"}, V10.state("completed")), (
                script
            )


@either_sdk
def test_random_scripts_with_two_artifacts_pauses_and_a_second_subscriber(like_javascript):
    for seed in range(300):
        random, at, script, written = Random(seed), 0.0, [], {}
        for letter in "abcdefgh":
            at += random.choice([0.003, 0.011, 0.023, 0.31, 2.7])
            if random.random() < 0.2:
                script += [
                    (at, "input-required"),
                    (at := at + random.choice([0.004, 5]), "working"),
                ]
            name = random.choice("xy")
            script.append((at := at + 0.001, f"{name}:{letter}"))
            written[name] = written.get(name, "") + letter
        script.append((at + 0.1, "completed"))
        for events in subscribers(script, like_javascript, starts=(0, random.uniform(0, at))):
            assert (folded(events), states(events)[-1]) == (written, V10.state("completed")), seed


@either_sdk
def test_equal_chunks_all_arrive_once_the_stream_has_taken_hold(like_javascript):
    script = [(0.005, "x:."), (0.015, "x:."), (2, "x:."), (2.001, "x:."), (3, "completed")]
    assert folded(*subscribers(script, like_javascript)) == {"x": "...."}


@either_sdk
def test_a_gap_that_holds_the_first_streamed_chunk_is_told_by_what_follows(like_javascript):
    gap = [(0.012, "x:the "), (0.013, "x:cat "), (0.014, "x:saw ")]
    script = [(0, "x:I said "), *gap, (0.045, "x:the "), (0.046, "x:dog"), (2, "completed")]
    assert folded(*subscribers(script, like_javascript)) == {"x": "I said the cat saw the dog"}


def scripted(agent, script):
    async def scene():
        return await asyncio.gather(agent.play(script), subscribe(Subscriptions(10**6), agent))

    return run_without_waiting(scene())[1]


def test_a_stream_that_only_repeats_the_status_is_reopened_at_the_pace_of_a_poll():
    class Curt(OldAgent):
        async def stream(self, call):
            yield [tasks.status_update(self.task, self.task["status"])]

    events = scripted(agent := Curt(), [(20, "x:a"), (20, "completed")])
    assert (folded(events), len(events)) == ({"x": "a"}, 3)
    assert agent.gets < 20


def test_a_poll_that_fails_is_tried_again_and_what_was_never_streamed_arrives():
    class Flaky(OldAgent):
        async def ask(self, call):
            if 9 < asyncio.get_running_loop().time() < 11:
                raise errors.AGENT_UNAVAILABLE("Busy")
            return await super().ask(call)

        def _become(self, state):
            self.task.setdefault("artifacts", []).append(
                {"artifactId": state, "parts": [{"text": "!"}]}
            )
            super()._become(state)

    events = scripted(Flaky(), [(1, "x:a"), (2, "input-required"), (20, "completed")])
    assert folded(events) == {"x": "a", "input-required": "!", "completed": "!"}


def test_a_chunk_in_the_gap_cannot_be_told_from_an_equal_one_right_after_it():
    script = [(0.005, "x:a"), (0.015, "x:."), (0.035, "x:."), (1, "completed")]
    assert folded(*subscribers(script)) == {"x": "a."}


@either_sdk
def test_it_stays_open_on_a_paused_task_until_the_task_ends(like_javascript):
    script = [(0, "x:a"), (0, "input-required"), (60, "working"), (70, "x:b"), (80, "completed")]
    [events] = subscribers(script, like_javascript)
    assert states(events) == [
        V10.state(name) for name in ("input-required", "working", "completed")
    ]
    assert folded(events) == {"x": "ab"}


def test_concurrent_subscribers_see_the_same_updates():
    script = [(1, "x:a"), (2, "working"), (3, "x:b"), (4, "completed")]
    first, second = subscribers(script, starts=(0, 0.5))
    assert first == second
    assert len(first) == 5


def test_a_task_too_large_to_hold_still_streams_whole():
    script = [*((n + 1, f"x:{n}") for n in range(9)), (10, "input-required"), (20, "completed")]
    assert folded(*subscribers(script, max_bytes=300)) == {"x": "012345678"}


def test_gets_stop_at_the_first_streamed_event():
    async def scene():
        agent = OldAgent()
        script = [(0.1, "x:a"), (50, "x:b"), (100, "completed")]
        await asyncio.gather(agent.play(script), subscribe(Subscriptions(10**6), agent))
        return agent.gets

    assert run_without_waiting(scene()) == 2


def test_the_last_subscriber_to_leave_closes_the_upstream():
    async def scene():
        agent, subscriptions = OldAgent(), Subscriptions(10**6)
        watchers = [asyncio.create_task(subscribe(subscriptions, agent)) for _ in range(2)]
        upstreams = []
        for watcher in [*watchers, None]:
            await asyncio.sleep(1)
            upstreams.append(len(agent.subscribers))
            _ = watcher and watcher.cancel()
        return upstreams

    assert run_without_waiting(scene()) == [1, 1, 0]


def test_a_finished_task_is_refused():
    with pytest.raises(A2AError) as raised:
        subscribers([(0, "completed")])
    assert raised.value.code == -32004
