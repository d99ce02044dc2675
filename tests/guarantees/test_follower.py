"""The follower by itself. FOLLOWER_SEEDS sets how many random histories it is driven through."""

import json
import os
from dataclasses import asdict
from random import Random

import pytest

from a2a_bridge.guarantees.follower import Follower, TaskSnapshot
from a2a_bridge.protocol.hub import Event

from ..support.wire import V10, moment
from .histories import STORES, Fold, StoredTask, content

SEEDS = int(os.environ.get("FOLLOWER_SEEDS", 200))


def stored_and_loaded(follower):
    return Follower(**json.loads(json.dumps(asdict(follower))))


@pytest.mark.parametrize("store", STORES)
def test_after_any_read_of_any_history_the_fold_is_the_agents_task(store):
    for seed in range(SEEDS):
        random, agent, follower, fold = Random(seed), StoredTask(store), Follower(), Fold()
        chance, steps = random.choice([0.05, 0.3, 1]), random.randrange(40)
        for step in range(steps + 1):
            if step == steps:
                agent.become("completed", random.choice([None, "a"]))
            else:
                agent.step(random)
            if step == steps or random.random() < chance:
                read = TaskSnapshot(agent.read())
                fold.add(follower.catch_up(read))
                assert content(fold.task) == content(agent.task), seed
                follower = stored_and_loaded(follower)
                assert follower.catch_up(read) == [], seed
                if store != "forgetful":
                    assert list(fold.said.values()) == agent.said, seed


@pytest.mark.parametrize("store", ["python", "javascript"])
def test_each_chunk_and_message_comes_once_whether_it_was_streamed_or_read(store):
    for seed in range(SEEDS):
        random, agent, follower = Random(seed), StoredTask(store), Follower()
        follower.catch_up(TaskSnapshot(agent.read()))
        written, events, is_level = "", [], True
        for _ in range(30):
            text = random.choice("ab")
            if random.random() < 0.6:
                written, wire = written + text, agent.write("x", text)
            else:
                wire = agent.become("working", text)
            if is_level := is_level and random.random() < 0.5:
                follower.note(event := Event(*wire.popitem()))
                events.append(event)
            elif is_level := random.random() < 0.4:
                events += follower.catch_up(TaskSnapshot(agent.read()))
        agent.become("completed")
        events += follower.catch_up(TaskSnapshot(agent.read()))
        chunks = [one.value["artifact"] for one in events if one.kind == "artifactUpdate"]
        statuses = [one.value["status"] for one in events if one.kind == "statusUpdate"]
        said = [one["message"]["parts"][0]["text"] for one in statuses if "message" in one]
        assert "".join(part["text"] for one in chunks for part in one["parts"]) == written, seed
        assert said == agent.said, seed


@pytest.fixture
def agent():
    return StoredTask()


@pytest.fixture
def news(agent):
    follower = Follower()
    follower.catch_up(TaskSnapshot(agent.read()))
    return lambda: follower.catch_up(TaskSnapshot(agent.read()))


def test_work_begins_before_its_chunks_and_ends_after_them(agent, news):
    agent.write("x", "a"), agent.become("working")
    assert [event.kind for event in news()] == ["statusUpdate", "artifactUpdate"]
    agent.become("completed"), agent.write("x", "b")
    chunk, status = news()
    assert (chunk.value["append"], chunk.value["lastChunk"]) == (True, True)
    assert status.value["status"] == agent.task["status"]


def test_a_pause_that_has_passed_is_not_told_as_a_pause(agent, news):
    agent.become("input-required", "Which?"), agent.answer(), agent.become("completed")
    question, _ = (event.value["status"] for event in news())
    assert question["state"] == V10.state("working")
    assert question["message"]["parts"] == [{"text": "Which?"}]


def test_messages_with_one_id_and_one_text_each_come_once(agent, news):
    told = []
    for step in range(6):
        agent.become("working", ".")
        agent.task["status"]["message"]["messageId"] = "same"
        told += news() if step in (0, 1, 4) else []
    agent.become("completed")
    assert sum("message" in event.value["status"] for event in told + news()) == 6


def test_a_read_from_before_the_latest_status_is_ignored_unless_it_ends_the_task(agent, news):
    agent.become("working"), agent.write("x", "a", "b"), news()
    agent.task["status"]["timestamp"] = moment(0)
    agent.task["artifacts"][0]["parts"].pop()
    assert news() == []
    agent.task["status"]["state"] = V10.state("failed")
    assert [event.kind for event in news()] == ["artifactUpdate", "statusUpdate"]


def test_chunks_that_are_stored_under_one_id_all_arrive(agent, news):
    agent.task["artifacts"] = [V10.artifact("a")]
    news()
    agent.task["artifacts"] += [V10.artifact("b"), V10.artifact("c")]
    [event] = news()
    assert (event.value["artifact"], event.value["append"]) == (V10.artifact("b", "c"), True)


def test_what_it_remembers_is_bounded_where_the_agent_keeps_no_history():
    agent, follower = StoredTask("forgetful"), Follower()
    for _ in range(1500):
        agent.become("working", "a")
        assert len(follower.catch_up(TaskSnapshot(agent.read()))) == 1
    assert len(follower.messages) == 1000
