"""Timers that cost next to nothing while all goes well."""

import asyncio
from collections.abc import Callable
from contextvars import Context
from time import monotonic

# An alarm is late by a sixteenth of its period at most, and by no more than a second.
_CHECKS = 32
_LONGEST_DELAY = 0.5

_groups: dict[tuple[asyncio.AbstractEventLoop, float], set["IdleTimer"]] = {}


def _nothing() -> None:
    return


class IdleTimer:
    """Calls `alarm` after every `seconds` in which nobody has set `is_idle` to False.

    `asyncio.timeout` takes 9 µs, a sixth of a lone event's time, and each event would need two.
    So one timer checks all those of the same length.
    """

    __slots__ = ("_alarm", "_group", "_since", "is_idle")

    def __init__(self, seconds: float, alarm: Callable[[], object]) -> None:
        self.is_idle, self._since = False, 0.0
        self._alarm = alarm
        key = asyncio.get_running_loop(), seconds
        if key not in _groups:
            _groups[key] = set()
            IdleTimer._check_soon(*key)
        self._group = _groups[key]
        self._group.add(self)

    def stop(self) -> None:
        self._group.discard(self)
        self._alarm = _nothing  # It and its owner would keep each other in memory.

    @staticmethod
    def _check_soon(loop: asyncio.AbstractEventLoop, seconds: float) -> None:
        delay = min(seconds / _CHECKS, _LONGEST_DELAY)
        # The timer serves every call, so it must not keep the context of the one that started it.
        loop.call_later(delay, IdleTimer._check, loop, seconds, context=Context())

    @staticmethod
    def _check(loop: asyncio.AbstractEventLoop, seconds: float) -> None:
        if not (group := _groups[loop, seconds]):
            del _groups[loop, seconds]
            return
        IdleTimer._check_soon(loop, seconds)
        now = monotonic()
        for timer in list(group):
            if not timer.is_idle:
                timer.is_idle, timer._since = True, now
            elif now - timer._since >= seconds:
                timer._since = now
                timer._alarm()
