"""What one tap asks for, and the steps that it has yet to read."""

import asyncio
from collections import Counter, deque
from time import monotonic
from typing import Literal

from pydantic import BaseModel, ConfigDict

from a2a_bridge.edge.admin.tap.steps import Step

MAX_BYTES = 8 * 2**20
_ROOM_FOR_A_CALL = 2**20


class Filters(BaseModel):
    """A blank one lets every call through."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    route: str = ""
    operation: str = ""
    caller: str = ""  # It is a part of the verified name, the User-Agent or the address.
    task: str = ""  # It is the id of a task or a context.
    failed: bool = False


class StepQueue:
    """Adding never waits. What does not fit is dropped and counted, so no call is slowed."""

    def __init__(self) -> None:
        self.is_closed = False
        self._steps: deque[Step] = deque()
        self._bytes_left = MAX_BYTES
        self._dropped = Counter[str]()
        self._next_notice = 0.0
        self._has_news = asyncio.Event()

    @property
    def is_full(self) -> bool:
        """Whether it is so far behind that a new call should not be looked at."""
        return self._bytes_left < _ROOM_FOR_A_CALL

    def reserve(self, size: int) -> bool:
        """Room is taken here, since a step may wait for its call to match the filters."""
        if size > self._bytes_left:
            self.drop("steps")
            return False
        self._bytes_left -= size
        return True

    def release(self, size: int) -> None:
        self._bytes_left += size

    def drop(self, what: Literal["calls", "steps"]) -> None:
        self._dropped[what] += 1
        self._has_news.set()

    def put(self, step: Step) -> None:
        """For a step whose room is reserved."""
        self._steps.append(step)
        self._has_news.set()

    async def get(self) -> Step:
        while not (self._steps or self._dropped):
            self._has_news.clear()
            await self._has_news.wait()
        if self._dropped and (not self._steps or monotonic() > self._next_notice):
            dropped, self._dropped = self._dropped, Counter()
            self._next_notice = monotonic() + 1
            return Step({"step": "dropped", "calls": dropped["calls"], "steps": dropped["steps"]})
        self.release(self._steps[0].size)
        return self._steps.popleft()

    def close(self) -> None:
        self.is_closed = True
        self._steps.clear()
