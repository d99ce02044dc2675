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
    """Calls `alarm` after every `seconds` in which it has not been reset.

    Re-arming asyncio's timers for each event costs about a fifth more for a lone event. So one
    timer looks at all those of the same length, and notes the time on those that have been reset.
    """

    __slots__ = ("_alarm", "_group", "_since")

    def __init__(self, seconds: float, alarm: Callable[[], object]) -> None:
        self._since: float | None = None
        self._alarm = alarm
        key = asyncio.get_running_loop(), seconds
        if key not in _groups:
            _groups[key] = set()
            IdleTimer._check_soon(*key)
        self._group = _groups[key]
        self._group.add(self)

    def reset(self) -> None:
        self._since = None

    def stop(self) -> None:
        self._group.discard(self)
        self._alarm = _nothing  # or it and its owner would keep each other in memory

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
            if timer._since is None:
                timer._since = now
            elif now - timer._since >= seconds:
                timer._since = now
                timer._alarm()
