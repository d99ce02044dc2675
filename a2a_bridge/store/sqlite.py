"""The default store: one SQLite file. A read never waits for a write, not even its own renewals."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine, Sequence
from contextlib import AsyncExitStack, suppress
from contextvars import Context
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, TypeVar

import orjson
import structlog

from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store import sqlite_records, sqlite_repair, sqlite_tasks
from a2a_bridge.store.base import (
    ABSENT,
    FORMAT,
    SAMPLED_RECORDS,
    TIMEOUT_SECONDS,
    BucketStats,
    IndexedTask,
    ListPosition,
    RecordKey,
    Store,
    StoreUnusable,
    TaskQuery,
    TaskUpdate,
    Write,
    check_format,
    unavailable,
)
from a2a_bridge.store.secret_check import SecretCheck
from a2a_bridge.store.sqlite_connection import Connection, Work, is_damage, statement
from a2a_bridge.store.sqlite_tasks import HOUR_LENGTH, UPSERT, matching

log = structlog.get_logger()

# Ids are random, so each new task dirties pages of its own. Holding them longer saves writes.
_SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -8000;
PRAGMA wal_autocheckpoint = 10000;
"""

_SCHEMA = f"""
BEGIN IMMEDIATE;
{sqlite_tasks.SCHEMA}
{sqlite_records.SCHEMA}
CREATE TABLE IF NOT EXISTS fingerprint (value TEXT);
COMMIT;
"""
_SWEPT_AT_ONCE = 1000
_OPEN_SECONDS = 10
_CHECK_WAIT_SECONDS = 1  # The check of a large file goes on after the start.
_REBUILD_PAUSE_SECONDS = 60
_LAST_RESORT = "Restore a backup, or give up all that is stored by removing {}*"

_Result = TypeVar("_Result")
_Runner = Callable[[Work[_Result], float], Awaitable[_Result]]


class SqliteStore(Store):
    shared = False
    batch_seconds = 0.25

    _writer: Connection
    _reader: Connection

    def __init__(self, path: Path, retention: float) -> None:
        self._path = path
        self._retention = retention
        self._opened = AsyncExitStack()
        self._rebuilding: asyncio.Task[None] | None = None
        self._next_rebuild = inf

    async def open(self, secret: SecretCheck | None = None) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._writer, self._reader = self._connect(), self._connect()
            ((found,),) = await self._at_start("PRAGMA user_version")
            check_format(found)
            await self._writer.run(lambda db: db.executescript(_SETTINGS).close(), _OPEN_SECONDS)
            await self._writer.run(lambda db: db.executescript(_SCHEMA).close(), _OPEN_SECONDS)
            if found != FORMAT:  # Setting it again would need space, which a full disk lacks.
                await self._at_start(f"PRAGMA user_version = {FORMAT}")
            await asyncio.wait([self._start(self._check_integrity())], timeout=_CHECK_WAIT_SECONDS)
            if secret:
                await self._check_secret(secret)
        except (sqlite3.Error, OSError) as error:
            remedy = f". {_LAST_RESORT.format(self._path)}" if is_damage(error) else ""
            raise StoreUnusable(f"state_dir: cannot use {self._path}: {error}{remedy}") from None
        self._start(self._keep_sweeping())

    async def close(self) -> None:
        await self._opened.aclose()

    async def upsert_tasks(self, updates: list[TaskUpdate]) -> None:
        await self._write(UPSERT, batch=orjson.dumps(updates, default=tuple).decode())

    async def page(
        self, query: TaskQuery, before: ListPosition | None, limit: int
    ) -> list[ListPosition]:
        cursor = " AND (time, id) < (:time, :task_id)" if before else ""
        sql = f"SELECT time, id {matching(query)}{cursor} ORDER BY time DESC, id DESC LIMIT :limit"
        values = query._asdict() | (before._asdict() if before else {})
        return [ListPosition(*row) for row in await self._read(sql, limit=limit, **values)]

    async def total(self, query: TaskQuery) -> int:
        sql = f"SELECT count(*) {matching(query)}"
        if not query.context_id:  # Then only the first hour has to be counted.
            sql = f"""SELECT ({sql} AND time < :hour || '~') + total(tasks) FROM totals
                      WHERE owner = :owner AND hour > :hour AND :state IN ('', state)"""
        hour = query.since[:HOUR_LENGTH] or "0000-00"
        return int((await self._read(sql, hour=hour, **query._asdict()))[0][0])

    async def last_known(self, scope: str, task_id: str) -> IndexedTask | None:
        sql = "SELECT id, owner, context, state FROM tasks WHERE id = :id AND scope = :scope"
        rows = await self._read(sql, id=task_id, scope=scope)
        return IndexedTask(*rows[0]) if rows else None

    async def owner_of_context(self, scope: str, context_id: str) -> str:
        sql = "SELECT owner FROM tasks WHERE context = :context AND scope = :scope LIMIT 1"
        rows = await self._read(sql, context=context_id, scope=scope)
        return rows[0][0] if rows else ""

    async def scan(self, scope: str, cursor: int) -> tuple[list[IndexedTask], int]:
        sql = f"""SELECT rowid, scope, id, owner, context, state FROM tasks
                  WHERE rowid > :cursor ORDER BY rowid LIMIT {_SWEPT_AT_ONCE}"""
        rows = await self._read(sql, cursor=cursor)
        return [IndexedTask(*row[2:]) for row in rows if row[1] == scope], rows[-1][
            0
        ] if rows else 0

    async def forget(self, scope: str, task_id: str) -> None:
        sql = "DELETE FROM tasks WHERE id = :id AND scope = :scope"
        await self._write(sql, id=task_id, scope=scope)

    async def read(
        self, record_keys: Sequence[RecordKey], renewed: Collection[RecordKey] = ()
    ) -> list[bytes]:
        rows = await self._read(
            sqlite_records.READ, record_keys=orjson.dumps(record_keys, default=tuple).decode()
        )
        found = {RecordKey(bucket, key): (value, left) for bucket, key, value, left in rows}
        # A renewal is a write, so a record in steady use gets one only now and then.
        fresh = self._retention - min(60, self._retention / 100)
        for record_key in renewed:
            if record_key in found and found[record_key][1] < fresh:
                renewal = statement(sqlite_records.RENEW, self._with_clock(record_key._asdict()))
                self._writer.transact_later(renewal, TIMEOUT_SECONDS)
        return [
            bytes(found[record_key][0]) if record_key in found else ABSENT
            for record_key in record_keys
        ]

    async def commit(self, writes: Sequence[Write]) -> bool:
        work = partial(sqlite_records.commit, writes, self._retention)
        return await self._run(self._writer.transact, work)

    async def lease_due(self, bucket: str, limit: int, seconds: float) -> dict[str, bytes]:
        if not await self.with_due([bucket]):  # Unlike a lease, this needs no write lock.
            return {}
        work = partial(sqlite_records.lease_due, bucket, limit, seconds)
        return await self._run(self._writer.transact, work)

    async def with_due(self, buckets: list[str]) -> set[str]:
        rows = await self._read(sqlite_records.WITH_DUE, buckets=orjson.dumps(buckets).decode())
        return {bucket for (bucket,) in rows}

    async def bucket_stats(self, bucket: str) -> BucketStats:
        sql = """SELECT count(*), coalesce(min(expires) - :clock, 0) FROM records
                 WHERE bucket = :bucket AND expires > :clock"""
        return BucketStats(*(await self._read(sql, bucket=bucket))[0])

    async def buckets(self) -> set[str]:
        rows = await self._read("SELECT DISTINCT bucket FROM records WHERE expires > :clock")
        return {bucket for (bucket,) in rows}

    def _connect(self) -> Connection:
        connection = Connection(self._path)
        self._opened.push_async_callback(connection.close)
        return connection

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Runs until the store is closed."""
        task = asyncio.create_task(work)
        self._opened.push_async_callback(asyncio.wait, [task])
        self._opened.callback(task.cancel)
        return task

    async def _check_secret(self, secret: SecretCheck) -> None:
        sql = "SELECT value FROM fingerprint WHERE length(value) = :length LIMIT 1"
        length = len(secret.fingerprint)  # A damaged one is no sign of another secret.
        if not await self._at_start(sql, length=length):
            records = await self._at_start(
                f"SELECT key, value FROM records ORDER BY expires DESC LIMIT {SAMPLED_RECORDS}"
            )
            scopes = await self._at_start("SELECT DISTINCT scope FROM tasks")
            if secret.recognises(dict(records), {scope for (scope,) in scopes}):
                await self._at_start(
                    "INSERT INTO fingerprint VALUES (:new)", new=secret.fingerprint
                )
        for (fingerprint,) in await self._at_start(sql, length=length):
            secret.compare(fingerprint)

    async def _at_start(self, sql: str, **values: Any) -> list[Any]:
        work = statement(sql, self._with_clock(values))
        return await self._with_repair(self._writer.run, work, _OPEN_SECONDS)

    async def _keep_sweeping(self) -> None:
        while True:
            for table in ("tasks", "records"):
                with suppress(A2AError):
                    await self._sweep(table)
            await asyncio.sleep(min(10, self._retention / 20))

    async def _sweep(self, table: str) -> None:
        """Deletes in batches, so that the writes of calls go in between."""
        expired = f"SELECT rowid FROM {table} WHERE expires <= :clock LIMIT"
        delete = f"DELETE FROM {table} WHERE rowid IN ({expired} {_SWEPT_AT_ONCE}) RETURNING 1"
        has_more = bool(await self._read(f"{expired} 1"))
        while has_more:
            has_more = len(await self._write(delete)) == _SWEPT_AT_ONCE

    async def _read(self, sql: str, **values: Any) -> list[Any]:
        return await self._run(self._reader.run, statement(sql, self._with_clock(values)))

    async def _write(self, sql: str, **values: Any) -> list[Any]:
        return await self._run(self._writer.transact, statement(sql, self._with_clock(values)))

    async def _run(self, run: _Runner[_Result], work: Work[_Result]) -> _Result:
        try:
            return await self._with_repair(run, work, TIMEOUT_SECONDS)
        except (sqlite3.Error, TimeoutError) as error:
            raise unavailable(error) from None

    async def _with_repair(
        self, run: _Runner[_Result], work: Work[_Result], seconds: float
    ) -> _Result:
        """Work that meets damage is tried again after the repair, if that is quick."""
        try:
            return await run(work, seconds)
        except sqlite3.Error as error:
            if (
                not is_damage(error)
                or not (await asyncio.wait([self._repair()], timeout=seconds))[0]
            ):
                raise
        return await run(work, seconds)

    def _with_clock(self, values: dict[str, Any]) -> dict[str, Any]:
        clock = time.time()
        return values | {"clock": clock, "expires": clock + self._retention}

    async def _check_integrity(self) -> None:
        connection = Connection(self._path)
        try:
            await connection.apply(sqlite_repair.check)
        except sqlite3.Error as error:
            if is_damage(error):
                await asyncio.wait([self._repair()])
        finally:
            connection.interrupt()
            await connection.close()

    def _repair(self) -> asyncio.Task[None]:
        if not self._rebuilding or time.monotonic() > self._next_rebuild:
            self._rebuilding, self._next_rebuild = (
                asyncio.create_task(self._rebuild(), context=Context()),
                inf,
            )
        return self._rebuilding

    async def _rebuild(self) -> None:
        try:
            lost = await self._writer.apply(
                partial(sqlite_repair.rebuild, path=self._path, schema=_SCHEMA)
            )
        except (sqlite3.Error, OSError) as error:
            log.error(
                "the store is damaged, and could not be rebuilt",
                cause=str(error),
                remedy=f"A rebuild needs free space of three times the file's size, and is tried "
                f"again. If it cannot succeed, stop the bridge. {_LAST_RESORT.format(self._path)}",
            )
        else:
            log.error(
                "the store was damaged, and has been rebuilt from all that could be read",
                rows_lost=lost,
                remedy=f"Check the disk. The file as it was is kept as {self._path}.damaged. To "
                "recover lost rows, stop the bridge and restore a backup",
            )
        self._next_rebuild = time.monotonic() + _REBUILD_PAUSE_SECONDS
