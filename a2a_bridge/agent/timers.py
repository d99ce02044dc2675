"""Timers that cost next to nothing while all goes well."""

import asyncio
from collections.abc import Callable
from contextvars import Context
from time import monotonic

# An alarm is late by a sixteenth of its period at most, and by no more than a second.
_CHECKS = 32
_LONGEST_DELAY = 0.5

_groups: dict[tuple[asyncio.AbstractEventLoop, float], set["IdleTimer"]] = {}


class IdleTimer:
    """Calls `alarm` after every `seconds` in which nobody has set `is_idle` to False.

    `asyncio.timeout` takes 9 µs, a sixth of a lone event's time, and each event would need two.
    So one timer checks all those of the same length.
    """

    __slots__ = ("_alarm", "_group", "_since", "is_idle")  # Each stream has four.

    def __init__(self, seconds: float, alarm: Callable[[], object]) -> None:
        self.is_idle, self._since = False, 0.0
        self._alarm: Callable[[], object] | None = alarm
        key = asyncio.get_running_loop(), seconds
        if key not in _groups:
            _groups[key] = set()
            IdleTimer._check_soon(*key)
        self._group = _groups[key]
        self._group.add(self)

    def stop(self) -> None:
        self._group.discard(self)
        self._alarm = None  # It and its owner would keep each other in memory.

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
            elif timer._alarm and now - timer._since >= seconds:
                timer._since = now
                timer._alarm()


class Deadline(IdleTimer):
    """Does what `asyncio.timeout` does, which was measured to add 6% to a small call."""

    def __init__(self, seconds: float) -> None:
        task = asyncio.current_task()
        assert task
        self._task, self._cancels, self._has_passed = task, task.cancelling(), False
        super().__init__(seconds, self._cancel)

    def __enter__(self) -> None:
        return

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        self.stop()
        is_own = self._has_passed and self._task.uncancel() <= self._cancels
        if is_own and kind is asyncio.CancelledError:
            raise TimeoutError from error

    def _cancel(self) -> None:
        self._has_passed = self._has_passed or self._task.cancel()
