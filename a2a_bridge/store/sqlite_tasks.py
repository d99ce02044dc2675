"""The task index's tables and statements."""

from a2a_bridge.store.base import TaskQuery

# `totals` holds a count for each hour, which saves counting an owner's tasks for every page.
HOUR_LENGTH = len("2026-01-01T00")
_OLD_TOTAL = f"(owner, hour, state) = (old.owner, substr(old.time, 1, {HOUR_LENGTH}), old.state)"
_COUNT_IN = f"""INSERT INTO totals
                VALUES (new.owner, substr(new.time, 1, {HOUR_LENGTH}), new.state, 1)
                ON CONFLICT DO UPDATE SET tasks = tasks + 1;"""
_COUNT_OUT = f"""UPDATE totals SET tasks = tasks - 1 WHERE {_OLD_TOTAL};
                 DELETE FROM totals WHERE {_OLD_TOTAL} AND tasks = 0;"""

SCHEMA = f"""
CREATE TABLE IF NOT EXISTS tasks (
    id TEXT, scope TEXT, owner TEXT, context TEXT, state TEXT, time TEXT, expires REAL,
    UNIQUE (id, scope)
);
CREATE INDEX IF NOT EXISTS by_owner ON tasks (owner, time, id);
CREATE INDEX IF NOT EXISTS by_state ON tasks (owner, state, time, id);
CREATE INDEX IF NOT EXISTS in_context ON tasks (context, owner, time, id);
DROP INDEX IF EXISTS by_context;  -- It began with the owner, and so could not tell a context's.
CREATE INDEX IF NOT EXISTS tasks_by_expiry ON tasks (expires);

CREATE TABLE IF NOT EXISTS totals (
    owner TEXT, hour TEXT, state TEXT, tasks INTEGER, PRIMARY KEY (owner, hour, state)
) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON tasks BEGIN {_COUNT_IN} END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON tasks BEGIN {_COUNT_OUT} END;
CREATE TRIGGER IF NOT EXISTS moved AFTER UPDATE ON tasks
WHEN (new.state, new.time) != (old.state, old.time) BEGIN {_COUNT_IN} {_COUNT_OUT} END;
"""

# One statement for a whole batch, because each statement has to win back the GIL.
UPSERT = """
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


def matching(query: TaskQuery) -> str:
    """The FROM and WHERE clauses of a query."""
    index = "in_context" if query.context_id else "by_state" if query.state else "by_owner"
    return (
        f"FROM tasks INDEXED BY {index} WHERE owner = :owner AND time >= :since"
        + (" AND context = :context_id" if query.context_id else "")
        + (" AND state = :state" if query.state else "")
    )
