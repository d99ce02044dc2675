"""Subscriptions on a simulated clock. The first read is at 0.01 s, and is answered at 0.02 s."""

import asyncio
from itertools import combinations_with_replacement, pairwise
from random import Random

import pytest

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.registry import V0_3

from .histories import Fold, texts_in
from .simulation import OldAgent, new_polls, now, run_without_waiting, subscribe, subscription


@pytest.fixture(params=["python", "javascript"])
def new_agent(request):
    def make():
        agent = OldAgent(request.param)
        agent.learn(subscribes_with_snapshot=request.param == "javascript" or None)
        return agent

    return make


def folds(agent, script, starts=(0,), **options):
    async def scene():
        polls = new_polls()
        subscribers = (subscribe(polls, agent, after, **options) for after in starts)
        _, *seen = await asyncio.gather(agent.play(script), *subscribers)
        assert agent.subscribers == []
        return [Fold(events) for events in seen]

    return run_without_waiting(scene())


def test_every_interleaving_of_three_equal_chunks_and_the_end(new_agent):
    moments = [0.005, 0.015, 0.025, 0.035, 0.045, 0.125, 0.135, 1.7]
    for times in combinations_with_replacement(moments, 4):
        if times[-1] > 0.01:
            steps = zip(times, ["x:a", "x:a", "x:a", "completed"], strict=True)
            script = [(at + n / 1e4, step) for n, (at, step) in enumerate(steps)]
            [fold] = folds(agent := new_agent(), script)
            assert fold.texts == texts_in(agent.task) == {"x": "aaa"}, script
            assert fold.states[-1] == "completed"


def test_random_scripts_with_two_artifacts_pauses_and_late_subscribers(new_agent):
    for seed in range(30):
        random, at, script, written = Random(seed), 0.0, [], {}
        for letter in random.choices("ab", k=8):
            at += random.choice([0.003, 0.011, 0.023, 0.31, 2.7])
            if random.random() < 0.2:
                script += [(at, "input-required")]
                script += [(at := at + random.choice([0.004, 5]), "working")]
            name = random.choice("xy")
            script.append((at := at + 0.001, f"{name}:{letter}"))
            written[name] = written.get(name, "") + letter
        script.append((at + 0.1, "completed"))
        for fold in folds(new_agent(), script, [random.uniform(0, at) for _ in range(3)]):
            assert (fold.texts, fold.states[-1]) == (written, "completed"), seed


def test_it_stays_open_on_a_paused_task_until_the_task_ends(new_agent):
    script = [(0, "x:a"), (0, "input-required"), (60, "working"), (70, "x:b"), (80, "completed")]
    [fold] = folds(new_agent(), script)
    assert (fold.states, fold.texts) == (["input_required", "working", "completed"], {"x": "ab"})


def test_an_older_callers_ends_at_the_next_pause(new_agent):
    script = [(0, "input-required"), (9, "working"), (19, "x:a"), (20, "input-required")]
    [fold] = folds(new_agent(), script, traits=V0_3.traits)
    assert fold.states == ["input_required", "working", "input_required"]
    assert fold.texts == {"x": "a"}


def test_a_finished_task_is_refused(new_agent):
    with pytest.raises(A2AError) as raised:
        folds(new_agent(), [(0, "completed")])
    assert raised.value.code == -32004


@pytest.mark.parametrize(("store", "has_snapshot"), [("python", False), ("javascript", True)])
def test_an_ended_task_shows_whether_the_agents_own_subscription_can_be_used(store, has_snapshot):
    folds(agent := OldAgent(store), [(1, "x:a"), (2, "completed")])
    assert (agent.subscriptions, agent.traits.subscribes_with_snapshot) == (1, has_snapshot)
    agent.become("working"), agent.read_times.clear()
    [fold] = folds(agent, [(1, "x:b"), (60, "completed")])
    assert fold.texts == texts_in(agent.task) == {"x": "ab"}
    assert (agent.subscriptions, len(agent.read_times) == 2) == (1 + has_snapshot, has_snapshot)


def test_polls_take_over_from_a_subscription_that_breaks_off():
    class Broken(OldAgent):
        async def stream(self, call):
            async for events in super().stream(call):
                if now() > 2:
                    raise errors.AGENT_FAILED("The connection was cut")
                yield events

    (agent := Broken("javascript")).learn(subscribes_with_snapshot=True)
    [fold] = folds(agent, [(1, "x:a"), (3, "x:a"), (4, "x:a"), (5, "completed")])
    assert (fold.texts, fold.states[-1]) == ({"x": "aaa"}, "completed")


def test_the_end_is_not_given_out_before_a_slow_last_read():
    """The stream's rules would take the wait for that read for the end of the stream."""

    class Slow(OldAgent):
        async def ask(self, call):
            await asyncio.sleep(2 if now() > 1 else 0)
            return await super().ask(call)

    async def scene():
        (agent := Slow("javascript")).learn(subscribes_with_snapshot=True)
        playing = asyncio.create_task(agent.play([(0.035, "x:a"), (1, "completed")]))
        batches = [list(batch) async for batch in subscription(new_polls(), agent)]
        await playing
        return [event.kind for event in batches[-1]]

    assert run_without_waiting(scene()) == ["statusUpdate", "artifactUpdate"]


class Failing(OldAgent):
    def __init__(self, kind, start, end):
        super().__init__()
        self.fault = kind, start, end

    async def ask(self, call):
        kind, start, end = self.fault
        if start < now() < end:
            raise kind("No")
        return await super().ask(call)


@pytest.mark.parametrize(
    ("kind", "seconds"),
    [(errors.AGENT_UNAVAILABLE, 25), (errors.RATE_LIMITED, 25), (errors.TASK_NOT_FOUND, 5)],
)
def test_reads_that_fail_for_a_while_lose_nothing(kind, seconds):
    [fold] = folds(Failing(kind, 1, 1 + seconds), [(0.5, "x:a"), (2, "x:b"), (3, "completed")])
    assert (fold.texts, fold.states[-1]) == ({"x": "ab"}, "completed")


@pytest.mark.parametrize(
    ("kind", "ends_by"),
    [(errors.UNAUTHENTICATED, 1.5), (errors.TASK_NOT_FOUND, 15), (errors.AGENT_UNAVAILABLE, 40)],
)
def test_every_subscriber_is_told_when_reads_fail_for_good(kind, ends_by):
    async def scene():
        agent, polls = Failing(kind, 1, 9999), new_polls()
        subscribers = (subscribe(polls, agent) for _ in range(20))
        return await asyncio.gather(*subscribers, return_exceptions=True), now()

    failures, ended_at = run_without_waiting(scene())
    assert {failure.kind for failure in failures} == {kind}
    assert ended_at < ends_by


def test_a_task_that_never_moves_is_left_at_stream_idle():
    with pytest.raises(A2AError, match=r"timeouts\.stream_idle \(3600 s\)"):
        folds(OldAgent(), [])


def test_a_late_subscriber_has_the_whole_of_stream_idle():
    _, late = folds(OldAgent(), [(0, "input-required"), (3700, "completed")], starts=(0, 3500))
    assert late.states[-1] == "completed"


def test_a_chunk_arrives_within_0_3_s_while_the_task_moves():
    random, script, at = Random(0), [], 0
    for _ in range(60):
        script.append((at := at + random.uniform(0, 3), "x:a"))

    async def arrivals(agent):
        return [
            now()
            async for batch in subscription(new_polls(), agent)
            for event in batch
            for _ in event.value.get("artifact", {}).get("parts", ())
        ]

    async def scene():
        agent = OldAgent()
        return await asyncio.gather(agent.play([*script, (at, "completed")]), arrivals(agent))

    _, times = run_without_waiting(scene())
    assert max(came - written for came, (written, _) in zip(times, script, strict=True)) < 0.3


@pytest.mark.parametrize("restamps", [False, True])
@pytest.mark.parametrize(("state", "rests_from"), [("working", 9), ("input-required", 6)])
def test_twenty_subscribers_of_a_task_at_rest_cost_one_read_in_2_s(state, rests_from, restamps):
    script = [(0, state), *((at / 2, state) for at in range(120) if restamps), (60, "completed")]
    folds(agent := OldAgent(), script, [n / 10 for n in range(20)])
    times = [at for at in agent.read_times if at > rests_from]
    assert len(times) > 20
    assert min(later - earlier for earlier, later in pairwise(times)) >= 2


def test_a_message_makes_the_reads_of_a_paused_task_quick_again():
    async def scene():
        agent, polls = OldAgent(), new_polls()
        asyncio.get_running_loop().call_later(30, polls.poll_soon, "t")
        script = [(0, "input-required"), (31, "completed")]
        await asyncio.gather(agent.play(script), subscribe(polls, agent))
        return now()

    assert run_without_waiting(scene()) < 31.3


def test_subscribers_who_leave_take_no_read_from_the_others_and_the_last_ends_the_reads():
    async def scene():
        agent, polls = OldAgent(), new_polls()
        leaving = [asyncio.create_task(subscribe(polls, agent)) for _ in range(30)]
        for number, subscriber in enumerate(leaving):
            asyncio.get_running_loop().call_later(0.1 + number * 0.017, subscriber.cancel)
        script = [*((n / 10, "x:a") for n in range(9)), (1, "completed")]
        _, events = await asyncio.gather(agent.play(script), subscribe(polls, agent, 0.05))
        return Fold(events).texts, asyncio.all_tasks() - {asyncio.current_task()}, polls._polls

    assert run_without_waiting(scene()) == ({"x": "a" * 9}, set(), {})


def test_one_who_stalls_gets_the_end_of_a_task_that_the_agent_has_forgotten():
    async def scene():
        agent, polls = Failing(errors.TASK_NOT_FOUND, 5, 9999), new_polls()
        stalled = subscription(polls, agent)
        events = list(await anext(stalled))
        await asyncio.gather(agent.play([(1, "x:a"), (2, "completed")]), subscribe(polls, agent))
        assert now() < 2.3
        await asyncio.sleep(10)
        return Fold(events + [event async for batch in stalled for event in batch])

    fold = run_without_waiting(scene())
    assert (fold.texts, fold.states[-1]) == ({"x": "a"}, "completed")


def test_a_slow_agents_task_comes_to_rest_as_soon_as_any():
    class Slow(OldAgent):
        async def ask(self, call):
            await asyncio.sleep(0.6)
            return await super().ask(call)

    folds(agent := Slow(), [(60, "completed")])
    times = [at for at in agent.read_times if at > 8]
    assert min(later - earlier for earlier, later in pairwise(times)) >= 2
