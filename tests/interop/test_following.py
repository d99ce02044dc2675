"""Subscriptions that are made of reads, on the real agents whose own cannot be made exact."""

import asyncio
from random import Random

from tests.guarantees.histories import Fold, texts_in
from tests.support.process import wait_until
from tests.support.wire import V10

from .harness.callbacks import Gate
from .harness.events import fold
from .harness.sdks import JS_03_RPC, PYTHON_03_RPC, PYTHON_10_RPC, Pair, for_pairs


@for_pairs([Pair(PYTHON_10_RPC, PYTHON_03_RPC)])
async def test_twenty_subscribers_who_join_at_random_fold_the_text_and_double_nothing(
    world, caller, gate
):
    random, joined = Random(14), []
    letters = random.choices("ab", k=60)
    steps = [f"sleep {random.uniform(0, 0.05):.3f}; append {letter}" for letter in letters]
    script = "; ".join(["start; write >", *steps, f"wait {gate}; append_last <; complete"])
    plain, whole = world.caller(caller.url), {"answer": f">{''.join(letters)}<"}
    params = {"message": V10.message(script), "configuration": {"returnImmediately": True}}
    task_id = (await plain.result("SendMessage", **params))["task"]["id"]

    async def subscribe(number, after):
        await asyncio.sleep(after)
        subscriber = plain.having(Authorization=f"Bearer {number % 4}")
        events = subscriber.stream("SubscribeToTask", id=task_id)
        joined.append(snapshot := await anext(events))
        if len(joined) == 20:
            gate.open()
        return Fold([snapshot, *[event async for event in events]])

    folds = await asyncio.gather(*(subscribe(n, random.uniform(0, 1.5)) for n in range(20)))
    assert [(one.texts, one.states[-1]) for one in folds] == [(whole, "completed")] * 20
    assert texts_in(await plain.result("GetTask", id=task_id)) == whole


@for_pairs([Pair(PYTHON_10_RPC, JS_03_RPC)])
def test_the_javascript_agents_own_subscription_is_used_once_a_task_has_ended(
    caller, callbacks, gate
):
    def chunks_of_a_subscription(gate):
        script = f"start; write a; wait {gate}; append b; append_last c; complete"
        task_id = caller.send(script, wait=False).task_id
        gate.wait_for_agent()
        subscription = caller.subscribe(task_id)
        snapshot = next(subscription)
        gate.open()
        events = list(subscription)
        assert fold([snapshot, *events]) == ["a", "b", "c"]
        return [event.chunks for event in events if event.kind == "artifact"]

    chunks_of_a_subscription(gate)
    # A poll would find the two chunks together.
    wait_until(lambda: chunks_of_a_subscription(callbacks.add(Gate)) == [["b"], ["c"]], "a stream")
