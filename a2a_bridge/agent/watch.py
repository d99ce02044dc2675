"""A timer for silences that costs next to nothing while events flow."""

import asyncio
from collections.abc import Callable
from time import monotonic


class Watch:
    """Calls `alarm` after every `seconds` in which nobody has moved `since` on.

    Re-arming a timer for each event would cost more than translating it, so an event only notes
    the time, and the timer looks when it fires.
    """

    __slots__ = ("_alarm", "_seconds", "_timer", "since")

    def __init__(self, seconds: float, alarm: Callable[[], object]) -> None:
        self._seconds = seconds
        self._alarm = alarm
        self.since = monotonic()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._look)

    def stop(self) -> None:
        self._timer.cancel()

    def _look(self) -> None:
        left = self.since + self._seconds - monotonic()
        is_due = left < 0.002  # timers count in milliseconds
        self._timer = asyncio.get_running_loop().call_later(
            self._seconds if is_due else left, self._look
        )
        if is_due:
            self._alarm()
