"""Timers for silences, which cost next to nothing while events flow."""

import asyncio
from collections.abc import Callable
from time import monotonic

_LOOKS = 16  # in each period, so that an alarm is late by a sixteenth at most

_groups: dict[tuple[asyncio.AbstractEventLoop, float], set["Watch"]] = {}


class Watch:
    """Calls `alarm` after every `seconds` in which nobody has moved `since` on.

    Re-arming a timer for each event would cost more than translating it. So an event only notes
    the time, and one timer looks at all the watches of the same length.
    """

    __slots__ = ("_alarm", "_group", "since")

    def __init__(self, seconds: float, alarm: Callable[[], object]) -> None:
        self.since = monotonic()
        self._alarm = alarm
        loop = asyncio.get_running_loop()
        if (loop, seconds) not in _groups:
            _groups[loop, seconds] = set()
            loop.call_later(seconds / _LOOKS, Watch._look, loop, seconds)
        self._group = _groups[loop, seconds]
        self._group.add(self)

    def stop(self) -> None:
        self._group.discard(self)

    @staticmethod
    def _look(loop: asyncio.AbstractEventLoop, seconds: float) -> None:
        if not (group := _groups[loop, seconds]):
            del _groups[loop, seconds]
            return
        loop.call_later(seconds / _LOOKS, Watch._look, loop, seconds)
        now = monotonic()
        for watch in [watch for watch in group if now - watch.since >= seconds]:
            watch.since = now
            watch._alarm()
