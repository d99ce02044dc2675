"""A connection to the SQLite file, on a thread of its own beside the event loop."""

import asyncio
import sqlite3
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, TypeVar

# SQLite's own wait for a lock is short and repeated, so that time in the queue counts too.
_LOCK_WAIT_SECONDS = 0.02
_LOCKED = "the database is locked, or its disk is slow"

_Result = TypeVar("_Result")
Work = Callable[[sqlite3.Connection], _Result]


class _Job(NamedTuple):
    work: Work[Any]
    deadline: float
    result: Future[Any]


class Connection:
    def __init__(self, path: Path) -> None:
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._database = sqlite3.connect(
            path, _LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._waiting: deque[_Job] = deque()

    async def run(self, work: Work[_Result], seconds: float) -> _Result:
        job = self._thread.submit(_until, monotonic() + seconds, lambda: work(self._database))
        result: _Result = await _within(seconds, job)
        return result

    async def transact(self, work: Work[_Result], seconds: float) -> _Result:
        """Runs in a transaction. All work that arrives during one commit shares the next."""
        result: _Result = await _within(seconds, self.transact_later(work, seconds))
        return result

    def transact_later(self, work: Work[_Result], seconds: float) -> Future[_Result]:
        self._waiting.append(job := _Job(work, monotonic() + seconds, Future()))
        self._thread.submit(self._commit_waiting)
        return job.result

    async def apply(self, work: Work[_Result]) -> _Result:
        """Runs with no time limit."""
        return await asyncio.wrap_future(self._thread.submit(work, self._database))

    def interrupt(self) -> None:
        self._database.interrupt()

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._database.close))
        self._thread.shutdown()

    def _commit_waiting(self) -> None:
        jobs: list[_Job] = []
        while jobs or self._waiting:
            arrived = [self._waiting.popleft() for _ in range(len(self._waiting))]
            jobs += [job for job in arrived if job.result.set_running_or_notify_cancel()]
            clock = monotonic()
            _fail([job for job in jobs if job.deadline <= clock], TimeoutError(_LOCKED))
            jobs = [job for job in jobs if job.deadline > clock]
            try:
                results = self._commit(jobs) if jobs else []
            except Exception as error:
                if _code(error) == sqlite3.SQLITE_BUSY:
                    continue
                _fail(jobs, error)
            else:
                for job, result in zip(jobs, results, strict=True):
                    job.result.set_result(result)
            return

    def _commit(self, jobs: list[_Job]) -> list[Any]:
        with self._database:  # This commits, or else rolls back.
            self._database.execute("BEGIN IMMEDIATE")
            return [job.work(self._database) for job in jobs]


def statement(sql: str, values: dict[str, Any]) -> Work[list[Any]]:
    def execute(database: sqlite3.Connection) -> list[Any]:
        rows = database.execute(sql, values).fetchall()
        if any(None in row for row in rows):  # SQLite reads a wiped row as one of nulls.
            raise sqlite3.DatabaseError("a row is blank")
        return rows

    return execute


def is_damage(error: Exception) -> bool:
    """Text that is not UTF-8 has no code, and no statement breaks a constraint in a sound file."""
    damage = (None, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT)
    return isinstance(error, sqlite3.DatabaseError) and _code(error) in damage


async def _within(seconds: float, job: Future[Any]) -> Any:
    # The thread gives up first, unless the disk hangs, so no write lands after its failure.
    async with asyncio.timeout(seconds + 0.5):
        return await asyncio.wrap_future(job)


def _fail(jobs: list[_Job], error: Exception) -> None:
    for job in jobs:
        job.result.set_exception(error)


def _until(deadline: float, attempt: Callable[[], Any]) -> Any:
    while monotonic() < deadline:
        try:
            return attempt()
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY:
                raise
    raise TimeoutError(_LOCKED)


def _code(error: Exception) -> int | None:
    extended: int | None = getattr(error, "sqlite_errorcode", None)
    return extended and extended & 0xFF
