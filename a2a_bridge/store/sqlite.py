"""The default store: one SQLite file, used from one thread beside the event loop."""

import asyncio
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import orjson

from a2a_bridge.store.base import (
    FORMAT,
    Entry,
    Shelf,
    Sighting,
    Store,
    StoreUnusable,
    check_format,
    unavailable,
)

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
PRAGMA user_version = {FORMAT};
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
_SWEEP_SECONDS = 60


class SqliteStore(Store):
    shared = False
    batch_seconds = 0.25

    def __init__(self, path: Path, retention: float) -> None:
        self._path = path
        self._retention = retention
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._connection: sqlite3.Connection | None = None
        self._sweeper: asyncio.Task[None] | None = None

    async def open(self) -> None:
        try:
            await asyncio.wrap_future(self._thread.submit(self._connect))
        except (sqlite3.Error, OSError) as error:
            raise StoreUnusable(f"state_dir: cannot use {self._path}: {error}") from None
        self._sweeper = asyncio.create_task(self._keep_sweeping())

    def _connect(self) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._connection = connection = sqlite3.connect(self._path, isolation_level=None)
        check_format(connection.execute("PRAGMA user_version").fetchone()[0])
        connection.executescript(_SETTINGS)
        connection.executescript(_SCHEMA)

    async def close(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
        if self._connection:
            await asyncio.wrap_future(self._thread.submit(self._connection.close))
        self._thread.shutdown()

    async def record(self, sightings: list[Sighting]) -> None:
        batch = orjson.dumps(sightings, default=tuple).decode()
        await self._run(_RECORD, batch=batch)

    async def page(self, shelf: Shelf, before: Entry | None, limit: int) -> list[Entry]:
        await self._sweep("tasks")
        cursor = " AND (time, id) < (:time, :task_id)" if before else ""
        sql = f"SELECT time, id {_from(shelf)}{cursor} ORDER BY time DESC, id DESC LIMIT :limit"
        values = shelf._asdict() | (before._asdict() if before else {})
        return [Entry(*row) for row in await self._run(sql, limit=limit, **values)]

    async def total(self, shelf: Shelf) -> int:
        await self._sweep("tasks")
        sql = f"SELECT count(*) {_from(shelf)}"
        if not shelf.context_id:  # then only the first hour has to be counted
            sql = f"""SELECT ({sql} AND time < :hour || '~') + total(tasks) FROM totals
                      WHERE owner = :owner AND hour > :hour AND :state IN ('', state)"""
        hour = shelf.since[:_HOUR] or "0000-00"
        return int((await self._run(sql, hour=hour, **shelf._asdict()))[0][0])

    async def forget(self, scope: str, task_id: str) -> None:
        await self._run(
            "DELETE FROM tasks WHERE id = :id AND scope = :scope", id=task_id, scope=scope
        )

    async def get(self, bucket: str, key: str) -> bytes | None:
        sql = """UPDATE records SET expires = :expires
                 WHERE bucket = :bucket AND key = :key AND expires > :clock RETURNING value"""
        rows = await self._run(sql, bucket=bucket, key=key)
        return rows[0][0] if rows else None

    async def put(self, bucket: str, key: str, value: bytes) -> None:
        sql = "REPLACE INTO records VALUES (:bucket, :key, :value, :expires)"
        await self._run(sql, bucket=bucket, key=key, value=value)

    async def claim(self, bucket: str, key: str, value: bytes) -> bytes:
        sql = """INSERT INTO records VALUES (:bucket, :key, :value, :expires)
                 ON CONFLICT DO UPDATE
                 SET value = iif(expires > :clock, value, :value), expires = :expires
                 RETURNING value"""
        return bytes((await self._run(sql, bucket=bucket, key=key, value=value))[0][0])

    async def delete(self, bucket: str, key: str) -> None:
        sql = "DELETE FROM records WHERE bucket = :bucket AND key = :key"
        await self._run(sql, bucket=bucket, key=key)

    async def count(self, bucket: str) -> int:
        sql = "SELECT count(*) FROM records WHERE bucket = :bucket AND expires > :clock"
        return int((await self._run(sql, bucket=bucket))[0][0])

    async def _sweep(self, table: str) -> None:
        await self._run(f"DELETE FROM {table} WHERE expires <= :clock")

    async def _keep_sweeping(self) -> None:
        while True:
            await asyncio.gather(
                self._sweep("tasks"), self._sweep("records"), return_exceptions=True
            )
            await asyncio.sleep(_SWEEP_SECONDS)

    async def _run(self, sql: str, **values: Any) -> list[Any]:
        clock = time.time()
        values |= {"clock": clock, "expires": clock + self._retention}
        try:
            return await asyncio.wrap_future(self._thread.submit(self._execute, sql, values))
        except sqlite3.Error as error:
            raise unavailable(error) from None

    def _execute(self, sql: str, values: dict[str, Any]) -> list[Any]:
        assert self._connection
        return self._connection.execute(sql, values).fetchall()


def _from(shelf: Shelf) -> str:
    index = "by_context" if shelf.context_id else "by_state" if shelf.state else "by_owner"
    return (
        f"FROM tasks INDEXED BY {index} WHERE owner = :owner AND time >= :since"
        + (" AND context = :context_id" if shelf.context_id else "")
        + (" AND state = :state" if shelf.state else "")
    )
