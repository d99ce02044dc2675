"""The records' tables, and the statements that run together in one transaction."""

import sqlite3
from collections.abc import Sequence
from math import inf
from time import time

from a2a_bridge.store.base import Write

SCHEMA = """
CREATE TABLE IF NOT EXISTS records (
    bucket TEXT, key TEXT, value BLOB, expires REAL, PRIMARY KEY (bucket, key)
);
CREATE INDEX IF NOT EXISTS records_by_expiry ON records (expires);

CREATE TABLE IF NOT EXISTS schedule (bucket TEXT, key TEXT, due REAL, PRIMARY KEY (bucket, key));
CREATE INDEX IF NOT EXISTS schedule_by_time ON schedule (bucket, due);
CREATE TRIGGER IF NOT EXISTS unscheduled AFTER DELETE ON records
BEGIN DELETE FROM schedule WHERE bucket = old.bucket AND key = old.key; END;
"""

READ = """SELECT bucket, records.key, records.value, expires - :clock
          FROM json_each(:record_keys) AS record_key CROSS JOIN records
          ON bucket = json_extract(record_key.value, '$[0]')
          AND records.key = json_extract(record_key.value, '$[1]')
          WHERE expires > :clock"""
RENEW = """UPDATE records SET expires = :expires
           WHERE bucket = :bucket AND key = :key AND expires > :clock"""
WITH_DUE = """SELECT value FROM json_each(:buckets)
              WHERE EXISTS (SELECT 1 FROM schedule WHERE bucket = value AND due <= :clock)"""

_AT_KEY = "bucket = ? AND key = ?"
_HOLDS = f"SELECT coalesce((SELECT value FROM records WHERE {_AT_KEY} AND expires > ?), x'') = ?"
_DUE = """SELECT key, value FROM schedule CROSS JOIN records USING (bucket, key)
          WHERE bucket = :bucket AND due <= :clock AND expires > :clock ORDER BY due LIMIT :limit"""
_PUT = """INSERT INTO records VALUES (?, ?, ?, ?)
          ON CONFLICT DO UPDATE SET value = excluded.value, expires = excluded.expires"""


def commit(writes: Sequence[Write], retention: float, database: sqlite3.Connection) -> bool:
    clock = time()
    for write in writes:
        if write.expected is not None:
            ((holds,),) = database.execute(_HOLDS, (*write.record_key, clock, write.expected))
            if not holds:
                return False
    for record_key, value, _, lifetime, due_in in writes:
        if not value:
            database.execute(f"DELETE FROM records WHERE {_AT_KEY}", record_key)
            continue
        database.execute(_PUT, (*record_key, value, clock + (lifetime or retention)))
        if due_in == inf:
            database.execute(f"DELETE FROM schedule WHERE {_AT_KEY}", record_key)
        elif due_in is not None:
            database.execute(
                "REPLACE INTO schedule VALUES (?, ?, ?)", (*record_key, clock + due_in)
            )
    return True


def lease_due(
    bucket: str, limit: int, seconds: float, database: sqlite3.Connection
) -> dict[str, bytes]:
    clock = time()
    values = {"bucket": bucket, "clock": clock, "limit": limit}
    due = dict(database.execute(_DUE, values))
    leases = [(clock + seconds, bucket, key) for key in due]
    database.executemany(f"UPDATE schedule SET due = ? WHERE {_AT_KEY}", leases)
    return due
