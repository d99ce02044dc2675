"""An old agent on a clock that jumps, so that a race can be scripted to the millisecond."""

import asyncio
import selectors
from dataclasses import replace

from a2a_bridge.config import RouteConfig
from a2a_bridge.guarantees.polling import Polls
from a2a_bridge.guarantees.subscribing import Subscription
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.hub import ACTIVE, TASK, Call, Event, Operation
from a2a_bridge.protocol.registry import V0_3, V1_0

from .histories import StoredTask

LAG = 0.01  # one way, between bridge and agent


class _JumpingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and nothing will happen"
        self.now += timeout and timeout + 1e-9
        assert self.now < 7200, "the script never ends"
        return []


def run_without_waiting(coroutine):
    selector = _JumpingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)


def now():
    return asyncio.get_running_loop().time()


class OldAgent(StoredTask):
    """Like the Python 0.3 SDK it sends no snapshot, and stores a chunk again for each subscriber.

    The JavaScript kind stores each once. Its snapshot is a little older than its stream.
    """

    endpoint = "agent"

    def __init__(self, store="python"):
        super().__init__(store)
        self.traits = V0_3.traits
        self.subscribers = []
        self.subscriptions = 0
        self.read_times = []

    def learn(self, **traits):
        self.traits = replace(self.traits, **traits)

    async def play(self, script):
        """Steps are (seconds from the start, step); a step is a state, or `artifact:text`."""
        for at, step in script:
            await asyncio.sleep(at - now())
            for _ in self.subscribers if ":" in step and self.store == "python" else ():
                self.write(*step.split(":"))
            wire = self.write(*step.split(":")) if ":" in step else self.become(step)
            last = self.task["status"]["state"] not in ACTIVE and ":" not in step
            for queue in self.subscribers:
                event = Event(*next(iter(wire.items())), last)
                asyncio.get_running_loop().call_later(LAG, queue.put_nowait, event)
            self.subscribers = [] if last else self.subscribers

    async def ask(self, call):
        self.read_times.append(now())
        await asyncio.sleep(LAG)
        task = self.read()
        await asyncio.sleep(LAG)
        return task

    async def stream(self, call):
        self.subscriptions += 1
        await asyncio.sleep(LAG)
        if self.store == "javascript":
            yield [Event(TASK, self.read())]
            await asyncio.sleep(LAG)
        if self.task["status"]["state"] not in ACTIVE:
            if self.store == "javascript":
                return
            raise errors.TASK_NOT_FOUND("No queue for this task")
        self.subscribers.append(queue := asyncio.Queue())
        try:
            while not (event := await queue.get()).last:
                yield [event]
            yield [event]
        finally:
            self.subscribers = [other for other in self.subscribers if other is not queue]


def new_polls():
    return Polls(RouteConfig(name="r", upstream="http://agent.internal/"))


def subscription(polls, agent, traits=V1_0.traits):
    call = Call(Operation.SUBSCRIBE, {"id": "t"}, traits)
    return Subscription(call, agent, polls, is_emulated=False).events()


async def subscribe(polls, agent, after=0.0, **options):
    await asyncio.sleep(after)
    return [event async for batch in subscription(polls, agent, **options) for event in batch]
