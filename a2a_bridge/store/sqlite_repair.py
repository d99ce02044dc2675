"""Finds damage in the SQLite file, and rebuilds the file from the rows that can still be read.

SQLite has no checksums. With a damaged index it may leave rows out of a result and report nothing.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from a2a_bridge.store.base import FORMAT
from a2a_bridge.store.sqlite_connection import is_damage

_COLUMN_TYPES = {
    "tasks": (str, str, str, str, str, str, float),
    "records": (str, str, bytes, float),
    "schedule": (str, str, float),
}
# Between them, the indexes hold every column of a task. These are in the table's order.
_TASK_FROM_INDEXES = {
    "sqlite_autoindex_tasks_1": "id, scope",
    "in_context": "owner, context",
    "by_state": "state, time",
    "tasks_by_expiry": "expires",
}


def check(database: sqlite3.Connection) -> None:
    """Raises if it is damaged. `quick_check` does not compare the indexes with their tables."""
    sql = "SELECT (SELECT count(*) FROM tasks) = (SELECT total(tasks) FROM totals)"
    verdict = database.execute("PRAGMA integrity_check(1)").fetchall()
    if verdict != [("ok",)] or database.execute(sql).fetchall() != [(1,)]:
        raise sqlite3.DatabaseError("the integrity check failed")


def rebuild(database: sqlite3.Connection, path: Path, schema: str) -> int:
    """Keeps a copy of the file as PATH.damaged. Returns how many rows are known to be lost."""
    draft, copy = Path(f"{path}.rebuilt"), Path(f"{path}.damaged")
    for stale in (draft, copy):
        stale.unlink(missing_ok=True)
    try:
        # Without this, SQLite reads nothing of a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        with closing(sqlite3.connect(copy)) as kept, closing(sqlite3.connect(draft)) as new:
            version = _data_version(database)
            database.backup(kept)
            new.executescript(f"{schema} PRAGMA user_version = {FORMAT};")
            with new:
                lost = sum(_copy(database, new, table) for table in _COLUMN_TYPES)
                fingerprints = _readable(database, "SELECT value FROM fingerprint WHERE value > ''")
                new.executemany("INSERT INTO fingerprint VALUES (?)", fingerprints)
            if version != _data_version(database):
                raise sqlite3.OperationalError("another process is writing to the file")
            # A backup replaces all pages in one transaction, so open connections stay valid.
            new.backup(database)
            return lost
    finally:
        database.execute("PRAGMA writable_schema = OFF")
        draft.unlink(missing_ok=True)


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, table: str) -> int:
    types, copied = _COLUMN_TYPES[table], set()
    select = f"SELECT rowid, * FROM {table}"

    def copy(rows: Iterable[Any]) -> None:
        for rowid, *row in rows:
            # A row whose end was wiped keeps its types, but expires at 0.
            if rowid not in copied and tuple(map(type, row)) == types and row[-1] > 0:
                new.execute(f"INSERT OR IGNORE INTO {table} VALUES (?{', ?' * len(row[1:])})", row)
                copied.add(rowid)

    # A scan ends at a damaged page. So one starts from each end, and an index names the rest.
    copy(_readable(old, f"{select} ORDER BY rowid"))
    copy(_readable(old, f"{select} ORDER BY rowid DESC"))
    indexed = "bucket, due" if table == "schedule" else "expires"
    named = _readable(old, f"SELECT rowid FROM {table} ORDER BY {indexed}")
    missing = {rowid for (rowid,) in named if isinstance(rowid, int) and rowid} - copied
    for rowid in missing:
        copy(_readable(old, f"{select} WHERE rowid = {rowid}"))
    if table == "tasks":
        copy(_tasks_from_indexes(old, missing - copied))
    return len(missing - copied)


def _tasks_from_indexes(database: sqlite3.Connection, rowids: set[int]) -> Iterable[Any]:
    rows = {rowid: [rowid] for rowid in rowids}
    for index, columns in _TASK_FROM_INDEXES.items():
        sql = f"SELECT rowid, {columns} FROM tasks INDEXED BY {index}"
        for rowid, *values in _readable(database, sql):
            if rowid in rows:
                rows[rowid] += values
    return rows.values()


def _readable(database: sqlite3.Connection, sql: str) -> Iterator[Any]:
    try:
        yield from database.execute(sql)
    except sqlite3.Error as error:
        if not is_damage(error):
            raise


def _data_version(database: sqlite3.Connection) -> list[Any]:
    return database.execute("PRAGMA data_version").fetchall()
