"""Timers that cost next to nothing while all goes well."""

import asyncio
from collections.abc import Callable
from contextvars import Context
from time import monotonic
from types import TracebackType

# An alarm is late by a sixteenth of its period at most, and by no more than a second.
_LOOKS = 32
_LONGEST_DELAY = 0.5

_groups: dict[tuple[asyncio.AbstractEventLoop, float], set["Watch"]] = {}


def _nothing() -> None:
    return


class Watch:
    """Calls `alarm` after every `seconds` in which it has not been reset.

    Re-arming a timer for each event would cost more than translating it. So one timer looks at
    all the watches of the same length, and notes the time on those that have been reset.
    """

    __slots__ = ("_alarm", "_group", "_since", "has_rung")

    def __init__(
        self,
        seconds: float,
        alarm: Callable[[], object],
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self._since: float | None = None
        self.has_rung = False
        self._alarm = alarm
        loop = loop or asyncio.get_running_loop()  # asking is a system call on Python 3.11
        key = loop, seconds
        if key not in _groups:
            _groups[key] = set()
            Watch._look_soon(*key)
        self._group = _groups[key]
        self._group.add(self)

    def reset(self) -> None:
        self._since = None

    def stop(self) -> None:
        self._group.discard(self)
        self._alarm = _nothing  # or it and its owner would keep each other in memory

    @staticmethod
    def _look_soon(loop: asyncio.AbstractEventLoop, seconds: float) -> None:
        delay = min(seconds / _LOOKS, _LONGEST_DELAY)
        # The timer serves every call, so it must not keep the context of the one that started it.
        loop.call_later(delay, Watch._look, loop, seconds, context=Context())

    @staticmethod
    def _look(loop: asyncio.AbstractEventLoop, seconds: float) -> None:
        if not (group := _groups[loop, seconds]):
            del _groups[loop, seconds]
            return
        Watch._look_soon(loop, seconds)
        now = monotonic()
        for watch in list(group):
            if watch._since is None:
                watch._since = now
            elif now - watch._since >= seconds:
                watch._since, watch.has_rung = now, True
                watch._alarm()


class Deadline(Watch):
    """Does what `asyncio.timeout` does, with no timer of its own."""

    __slots__ = ("_cancels", "_task")

    def __init__(self, seconds: float) -> None:
        task = asyncio.current_task()
        assert task
        self._task, self._cancels = task, task.cancelling()
        Watch.__init__(self, seconds, task.cancel, task.get_loop())

    def __enter__(self) -> None:
        return

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        self.stop()
        if not self.has_rung:
            return
        if self._task.uncancel() <= self._cancels and kind is asyncio.CancelledError:
            raise TimeoutError from error
