"""An old agent on a clock that jumps, so that a race can be scripted to the millisecond."""

import asyncio
import copy
import selectors

from a2a_bridge.protocol import errors, tasks
from a2a_bridge.protocol.hub import ACTIVE, TASK, Call, Event, Operation
from a2a_bridge.protocol.registry import V0_3, V1_0

from ..support.wire import V10 as spelled
from ..support.wire import moment

LAG = 0.01  # one way, between bridge and agent


class _JumpingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and nothing will happen"
        self.now += timeout
        assert self.now < 3600, "the script never ends"
        return []


def run_without_waiting(coroutine):
    selector = _JumpingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)


class OldAgent:
    """Like the Python 0.3 SDK it sends no snapshot, and stores a chunk again for each subscriber.

    With `like_javascript` it stores each once, and opens with a snapshot that is a little old.
    """

    traits = V0_3.traits

    def __init__(self, like_javascript=False):
        self.like_javascript = like_javascript
        self.task = tasks.blank("t", "c")
        self.subscribers = []
        self.gets = 0
        self._states = 0

    async def play(self, script):
        """Steps are (seconds from the start, step); a step is a state, or `artifact:text`."""
        for at, step in script:
            await asyncio.sleep(at - asyncio.get_running_loop().time())
            self._write(*step.split(":")) if ":" in step else self._become(step)

    def _write(self, name, text):
        append = any(one["artifactId"] == name for one in self.task.get("artifacts", ()))
        artifact = {"artifactId": name, "parts": [{"text": text}]}
        event = tasks.artifact_update(self.task, artifact, append=append)
        for _ in range(0 if self.like_javascript else len(self.subscribers)):
            tasks.apply(self.task, event)
        self._publish(event)

    def _become(self, state):
        self._states += 1
        status = {"state": spelled.state(state), "timestamp": moment(self._states)}
        self._publish(tasks.status_update(self.task, status, last=status["state"] not in ACTIVE))

    def _publish(self, event):
        tasks.apply(self.task, event)
        for queue in self.subscribers:
            asyncio.get_running_loop().call_later(LAG, queue.put_nowait, copy.deepcopy(event))
        if event.last:
            self.subscribers = []

    async def ask(self, call):
        self.gets += 1
        await asyncio.sleep(LAG)
        task = copy.deepcopy(self.task)
        await asyncio.sleep(LAG)
        return task

    async def stream(self, call):
        await asyncio.sleep(LAG)
        if self.like_javascript:
            yield [Event(TASK, copy.deepcopy(self.task))]
            await asyncio.sleep(LAG)
        if self.task["status"]["state"] not in ACTIVE:
            raise errors.TASK_NOT_FOUND("No queue for this task")
        self.subscribers.append(queue := asyncio.Queue())
        try:
            while not (event := await queue.get()).last:
                yield [event]
            yield [event]
        finally:
            self.subscribers = [other for other in self.subscribers if other is not queue]


async def subscribe(subscriptions, agent, after=0.0):
    await asyncio.sleep(after)
    call = Call(Operation.SUBSCRIBE, {"id": "t"}, V1_0.traits)
    return [event async for batch in subscriptions.subscribe(call, agent) for event in batch]


def folded(events):
    """As a client folds: by its own rules, and dropping a chunk that has nothing to join."""
    snapshot, *updates = events
    assert snapshot.kind == TASK
    texts = {one["artifactId"]: text_of(one) for one in snapshot.value.get("artifacts", ())}
    for update in (event.value for event in updates if "artifact" in event.value):
        name, text = update["artifact"]["artifactId"], text_of(update["artifact"])
        texts[name] = texts[name] + text if update.get("append") else text
    return texts


def text_of(artifact):
    return "".join(part["text"] for part in artifact["parts"])
