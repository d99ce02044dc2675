"""The default store: one SQLite file. Reads never write, and never queue behind a write."""

import asyncio
import sqlite3
import time
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from contextvars import Context
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import orjson
import structlog

from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store import sqlite_repair
from a2a_bridge.store.base import (
    FORMAT,
    SAMPLED_RECORDS,
    TIMEOUT_SECONDS,
    Entry,
    Store,
    StoreUnusable,
    TaskQuery,
    TaskUpdate,
    check_format,
    unavailable,
)
from a2a_bridge.store.secret_check import SecretCheck
from a2a_bridge.store.sqlite_connection import Connection, is_damage

log = structlog.get_logger()

# Ids are random, so each new task dirties pages of its own. Holding them longer saves writes.
_SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -8000;
PRAGMA wal_autocheckpoint = 10000;
"""

# `totals` holds a count for each hour, which saves counting an owner's tasks for every page.
_HOUR = len("2026-01-01T00")
_OLD_TOTAL = f"(owner, hour, state) = (old.owner, substr(old.time, 1, {_HOUR}), old.state)"
_COUNT_IN = f"""INSERT INTO totals VALUES (new.owner, substr(new.time, 1, {_HOUR}), new.state, 1)
                ON CONFLICT DO UPDATE SET tasks = tasks + 1;"""
_COUNT_OUT = f"""UPDATE totals SET tasks = tasks - 1 WHERE {_OLD_TOTAL};
                 DELETE FROM totals WHERE {_OLD_TOTAL} AND tasks = 0;"""

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS tasks (
    id TEXT, scope TEXT, owner TEXT, context TEXT, state TEXT, time TEXT, expires REAL,
    UNIQUE (id, scope)
);
CREATE INDEX IF NOT EXISTS by_owner ON tasks (owner, time, id);
CREATE INDEX IF NOT EXISTS by_state ON tasks (owner, state, time, id);
CREATE INDEX IF NOT EXISTS by_context ON tasks (owner, context, time, id);
CREATE INDEX IF NOT EXISTS tasks_by_expiry ON tasks (expires);

CREATE TABLE IF NOT EXISTS totals (
    owner TEXT, hour TEXT, state TEXT, tasks INTEGER, PRIMARY KEY (owner, hour, state)
) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON tasks BEGIN {_COUNT_IN} END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON tasks BEGIN {_COUNT_OUT} END;
CREATE TRIGGER IF NOT EXISTS moved AFTER UPDATE ON tasks
WHEN (new.state, new.time) != (old.state, old.time) BEGIN {_COUNT_IN} {_COUNT_OUT} END;

CREATE TABLE IF NOT EXISTS records (
    bucket TEXT, key TEXT, value BLOB, expires REAL, PRIMARY KEY (bucket, key)
);
CREATE INDEX IF NOT EXISTS records_by_expiry ON records (expires);

CREATE TABLE IF NOT EXISTS fingerprint (value TEXT);
COMMIT;
"""

# One statement for a whole batch, because each statement has to win back the GIL.
_RECORD = """
WITH seen (scope, id, owner, context, state, time, is_estimate) AS MATERIALIZED (
    SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]'),
           json_extract(value, '$[3]'), json_extract(value, '$[4]'), json_extract(value, '$[5]'),
           json_extract(value, '$[6]')
    FROM json_each(:batch)
)
INSERT INTO tasks
SELECT id, scope, owner, context, state, iif(is_estimate, coalesce(
    (SELECT time FROM tasks WHERE id = seen.id AND scope = seen.scope AND state = seen.state), time
), time), :expires
FROM seen
WHERE owner != '' OR EXISTS (SELECT 1 FROM tasks WHERE id = seen.id AND scope = seen.scope)
ON CONFLICT DO UPDATE
SET state = excluded.state, time = max(time, excluded.time), expires = excluded.expires
"""
_SWEPT_AT_ONCE = 1000
_OPEN_SECONDS = 10
_CHECK_WAIT_SECONDS = 1  # The check of a large file goes on after the start.
_REBUILD_PAUSE_SECONDS = 60
_LAST_RESORT = "Restore a backup, or give up all that is stored by removing {}*"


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
            await self._writer.execute_script(_SETTINGS, _OPEN_SECONDS)
            await self._writer.execute_script(_SCHEMA, _OPEN_SECONDS)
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

    async def record(self, updates: list[TaskUpdate]) -> None:
        await self._write(_RECORD, batch=orjson.dumps(updates, default=tuple).decode())

    async def page(self, query: TaskQuery, before: Entry | None, limit: int) -> list[Entry]:
        cursor = " AND (time, id) < (:time, :task_id)" if before else ""
        sql = f"SELECT time, id {_from(query)}{cursor} ORDER BY time DESC, id DESC LIMIT :limit"
        values = query._asdict() | (before._asdict() if before else {})
        return [Entry(*row) for row in await self._read(sql, limit=limit, **values)]

    async def total(self, query: TaskQuery) -> int:
        sql = f"SELECT count(*) {_from(query)}"
        if not query.context_id:  # then only the first hour has to be counted
            sql = f"""SELECT ({sql} AND time < :hour || '~') + total(tasks) FROM totals
                      WHERE owner = :owner AND hour > :hour AND :state IN ('', state)"""
        hour = query.since[:_HOUR] or "0000-00"
        return int((await self._read(sql, hour=hour, **query._asdict()))[0][0])

    async def last_known(self, scope: str, task_id: str) -> tuple[str, str] | None:
        sql = "SELECT context, state FROM tasks WHERE id = :id AND scope = :scope"
        rows = await self._read(sql, id=task_id, scope=scope)
        return rows[0] if rows else None

    async def forget(self, scope: str, task_id: str) -> None:
        sql = "DELETE FROM tasks WHERE id = :id AND scope = :scope"
        await self._write(sql, id=task_id, scope=scope)

    async def get(self, bucket: str, key: str) -> bytes | None:
        live = "bucket = :bucket AND key = :key AND expires > :clock"
        rows = await self._read(f"SELECT value FROM records WHERE {live}", bucket=bucket, key=key)
        if not rows:
            return None
        renewal = f"UPDATE records SET expires = :expires WHERE {live}"
        self._writer.execute_later(renewal, self._with_clock({"bucket": bucket, "key": key}))
        return bytes(rows[0][0])

    async def put(self, bucket: str, key: str, value: bytes) -> None:
        sql = "REPLACE INTO records VALUES (:bucket, :key, :value, :expires)"
        await self._write(sql, bucket=bucket, key=key, value=value)

    async def claim(self, bucket: str, key: str, value: bytes) -> bytes:
        sql = """INSERT INTO records VALUES (:bucket, :key, :value, :expires)
                 ON CONFLICT DO UPDATE
                 SET value = iif(expires > :clock, value, :value), expires = :expires
                 RETURNING value"""
        return bytes((await self._write(sql, bucket=bucket, key=key, value=value))[0][0])

    async def delete(self, bucket: str, key: str) -> None:
        sql = "DELETE FROM records WHERE bucket = :bucket AND key = :key"
        await self._write(sql, bucket=bucket, key=key)

    async def count(self, bucket: str) -> int:
        sql = "SELECT count(*) FROM records WHERE bucket = :bucket AND expires > :clock"
        return int((await self._read(sql, bucket=bucket))[0][0])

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
        return await self._execute(self._writer, sql, values, _OPEN_SECONDS)

    async def _keep_sweeping(self) -> None:
        while True:
            for table in ("tasks", "records"):
                with suppress(A2AError):
                    await self._sweep(table)
            await asyncio.sleep(min(10, self._retention / 20))

    async def _sweep(self, table: str) -> None:
        """In batches, so that the writes of calls go in between."""
        expired = f"SELECT rowid FROM {table} WHERE expires <= :clock LIMIT"
        delete = f"DELETE FROM {table} WHERE rowid IN ({expired} {_SWEPT_AT_ONCE}) RETURNING 1"
        has_more = bool(await self._read(f"{expired} 1"))
        while has_more:
            has_more = len(await self._write(delete)) == _SWEPT_AT_ONCE

    async def _read(self, sql: str, **values: Any) -> list[Any]:
        return await self._run(self._reader, sql, values)

    async def _write(self, sql: str, **values: Any) -> list[Any]:
        return await self._run(self._writer, sql, values)

    async def _run(self, connection: Connection, sql: str, values: dict[str, Any]) -> list[Any]:
        try:
            return await self._execute(connection, sql, values, TIMEOUT_SECONDS)
        except (sqlite3.Error, TimeoutError) as error:
            raise unavailable(error) from None

    async def _execute(
        self, connection: Connection, sql: str, values: dict[str, Any], seconds: float
    ) -> list[Any]:
        """A statement that meets damage is tried again after the repair, if that is quick."""
        values = self._with_clock(values)
        try:
            return await connection.execute(sql, values, seconds)
        except sqlite3.Error as error:
            if (
                not is_damage(error)
                or not (await asyncio.wait([self._repair()], timeout=seconds))[0]
            ):
                raise
        return await connection.execute(sql, values, seconds)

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


def _from(query: TaskQuery) -> str:
    index = "by_context" if query.context_id else "by_state" if query.state else "by_owner"
    return (
        f"FROM tasks INDEXED BY {index} WHERE owner = :owner AND time >= :since"
        + (" AND context = :context_id" if query.context_id else "")
        + (" AND state = :state" if query.state else "")
    )
