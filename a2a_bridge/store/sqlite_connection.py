"""A connection to the SQLite file, on a thread of its own beside the event loop."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

from a2a_bridge.store.base import TIMEOUT_SECONDS

# SQLite's own wait for a lock is short and repeated, so that time in the queue counts too.
_LOCK_WAIT_SECONDS = 0.02

_Result = TypeVar("_Result")


class Connection:
    def __init__(self, path: Path) -> None:
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._database = sqlite3.connect(
            path, _LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )

    async def execute(self, sql: str, values: dict[str, Any], seconds: float) -> list[Any]:
        rows = await self._run(lambda: self._database.execute(sql, values).fetchall(), seconds)
        if any(None in row for row in rows):  # SQLite reads a wiped row as one of nulls.
            raise sqlite3.DatabaseError("a row is blank")
        return rows

    async def execute_script(self, sql: str, seconds: float) -> None:
        await self._run(lambda: self._database.executescript(sql).fetchall(), seconds)

    def execute_later(self, sql: str, values: dict[str, Any]) -> None:
        """For a write that nobody waits for, and that may fail."""
        deadline = monotonic() + TIMEOUT_SECONDS
        self._thread.submit(_until, deadline, lambda: self._database.execute(sql, values))

    async def apply(self, work: Callable[[sqlite3.Connection], _Result]) -> _Result:
        """With no time limit."""
        return await asyncio.wrap_future(self._thread.submit(work, self._database))

    def interrupt(self) -> None:
        self._database.interrupt()

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._database.close))
        self._thread.shutdown()

    async def _run(self, statement: Callable[[], list[Any]], seconds: float) -> list[Any]:
        job = self._thread.submit(_until, monotonic() + seconds, statement)
        # The thread gives up first, unless the disk hangs, so no write lands after its failure.
        async with asyncio.timeout(seconds + 0.5):
            rows: list[Any] = await asyncio.wrap_future(job)
            return rows


def is_damage(error: Exception) -> bool:
    """Text that is not UTF-8 has no code, and no statement breaks a constraint in a sound file."""
    damage = (None, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT)
    return isinstance(error, sqlite3.DatabaseError) and _code(error) in damage


def _until(deadline: float, statement: Callable[[], Any]) -> Any:
    while monotonic() < deadline:
        try:
            return statement()
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY:
                raise
    raise TimeoutError("the database is locked, or its disk is slow")


def _code(error: sqlite3.Error) -> int | None:
    extended: int | None = getattr(error, "sqlite_errorcode", None)
    return extended and extended & 0xFF
