"""The store for replicas: Redis or Valkey. The work is done by `redis.lua`."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from contextvars import Context
from importlib.resources import files
from math import ceil, inf
from typing import Any

import orjson
import structlog
from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import ReadOnlyError, ResponseError
from redis.exceptions import TimeoutError as RedisTimeoutError

from a2a_bridge.protocol.fields import now, sortable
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

log = structlog.get_logger()

_SCRIPT = files(__package__).joinpath("redis.lua").read_text()
_TIME_WIDTH = len(sortable(now()))
_PROBE_PAUSE_SECONDS = 0.1
_SILENT = f"Redis has not answered within {TIMEOUT_SECONDS} s"


class RedisStore(Store):
    shared = True
    batch_seconds = 0.05  # A list waits this out, to see what other replicas have noted.

    def __init__(self, url: str, retention: float) -> None:
        try:
            pool = BlockingConnectionPool.from_url(
                url,
                timeout=TIMEOUT_SECONDS,
                # With one, redis-py uses `wait_for`, which in Python 3.11 can swallow a cancel.
                socket_timeout=None,
                socket_connect_timeout=TIMEOUT_SECONDS,
                # A command is tried once more on a new connection, since the server may have
                # closed the pooled one, or a failover may have made it a replica.
                retry=Retry(NoBackoff(), 1, (RedisConnectionError, ReadOnlyError)),
            )
        except ValueError:
            raise StoreUnusable("store: the URL has a bad port or option") from None
        self._redis = Redis.from_pool(pool)
        self._script = self._redis.register_script(_SCRIPT)
        self._retention_ms = max(1, round(retention * 1000))
        self._secret: SecretCheck | None = None
        self._is_checked = False
        self._check: asyncio.Task[Exception | None] | None = None
        self._refusal = ""  # This is the last one that was logged.
        self._probe: asyncio.Task[None] | None = None  # It runs while Redis is silent.

    async def open(self, secret: SecretCheck | None = None) -> None:
        self._secret = secret
        if isinstance(fault := await self._check_server(), StoreUnusable):
            raise fault
        if fault:
            log.warning("the store is down; calls that need it will fail", cause=str(fault))

    async def close(self) -> None:
        for task in filter(None, (self._probe, self._check)):
            task.cancel()
        await self._redis.aclose()

    async def upsert_tasks(self, updates: list[TaskUpdate]) -> None:
        batch = orjson.dumps(updates, default=tuple)
        await self._run("upsert_tasks", batch)

    async def page(
        self, query: TaskQuery, before: ListPosition | None, limit: int
    ) -> list[ListPosition]:
        start = f"({before.time}{before.task_id}" if before else "+"
        members = [member.decode() for member in await self._run("page", *query, start, limit)]
        return [ListPosition(member[:_TIME_WIDTH], member[_TIME_WIDTH:]) for member in members]

    async def total(self, query: TaskQuery) -> int:
        return int(await self._run("total", *query))

    async def last_known(self, scope: str, task_id: str) -> IndexedTask | None:
        known = await self._run("last_known", scope, task_id)
        return IndexedTask(*map(bytes.decode, known)) if known else None

    async def owner_of_context(self, scope: str, context_id: str) -> str:
        while (owner := await self._run("owner_of_context", scope, context_id)) is None:
            pass  # It has read one more part of an older store, and Redis serves others between.
        return str(owner.decode())

    async def scan(self, scope: str, cursor: int) -> tuple[list[IndexedTask], int]:
        found, after = await self._run("scan", scope, cursor)
        return [IndexedTask(*map(bytes.decode, known)) for known in found], int(after)

    async def forget(self, scope: str, task_id: str) -> None:
        await self._run("forget", scope, task_id)

    async def read(
        self, record_keys: Sequence[RecordKey], renewed: Collection[RecordKey] = ()
    ) -> list[bytes]:
        wanted = [(*record_key, record_key in renewed) for record_key in record_keys]
        values: list[bytes] = await self._run("read", orjson.dumps(wanted))
        return values

    async def commit(self, writes: Sequence[Write]) -> bool:
        plans = [
            (*record_key, expected is not None, _milliseconds(lifetime), _milliseconds(due_in))
            for record_key, _, expected, lifetime, due_in in writes
        ]
        values = (one for write in writes for one in (write.value, write.expected or ABSENT))
        return bool(await self._run("commit", orjson.dumps(plans), *values))

    async def lease_due(self, bucket: str, limit: int, seconds: float) -> dict[str, bytes]:
        leased = await self._run("lease_due", bucket, limit, _milliseconds(seconds))
        return {key.decode(): value for key, value in leased}

    async def with_due(self, buckets: list[str]) -> set[str]:
        return {bucket.decode() for bucket in await self._run("with_due", orjson.dumps(buckets))}

    async def bucket_stats(self, bucket: str) -> BucketStats:
        records, milliseconds = await self._run("bucket_stats", bucket)
        return BucketStats(records, milliseconds / 1000)

    async def buckets(self) -> set[str]:
        found, cursor = set(), None
        while cursor != b"0":
            cursor, names = await self._run("buckets", cursor or 0)
            found |= {name.decode() for name in names}
        return found

    async def _run(self, operation: str, *arguments: str | bytes | int) -> Any:
        """Once Redis has let a call time out, the others fail at once until it answers again."""
        if self._probe:
            raise unavailable(_SILENT)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                if not self._is_checked:
                    await self._check_late()
                return await self._call(operation, *arguments)
        except (TimeoutError, RedisTimeoutError):
            self._probe = self._probe or asyncio.create_task(
                self._wait_for_answer(), context=Context()
            )
            raise unavailable(_SILENT) from None
        except StoreUnusable as refusal:
            if self._refusal != str(refusal):
                self._refusal = str(refusal)
                log.error("the store is refused; calls that need it fail", cause=self._refusal)
            raise unavailable(refusal) from None
        except (RedisError, OSError) as error:
            raise unavailable(error) from None

    async def _wait_for_answer(self) -> None:
        while self._probe:
            with suppress(StoreUnusable):
                try:
                    await self._call_in_time("fingerprint")
                except (RedisError, OSError):
                    await asyncio.sleep(_PROBE_PAUSE_SECONDS)
                    continue
            self._probe = None

    async def _check_late(self) -> None:
        """Redis was down at the start. Calls share one check, which may outlast them."""
        if not self._check or self._check.done():
            self._check = asyncio.create_task(self._check_server(), context=Context())
        if fault := await asyncio.shield(self._check):
            raise fault

    async def _check_server(self) -> Exception | None:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await self._check_eviction()
            fingerprint = await self._call_in_time("fingerprint")
            if self._secret and not fingerprint and self._secret.recognises(*await self._sample()):
                await self._call_in_time("fingerprint", self._secret.fingerprint)
        except TimeoutError:
            return RedisTimeoutError(_SILENT)
        except (RedisError, OSError, StoreUnusable) as fault:
            return fault
        self._is_checked = True
        return None

    async def _check_eviction(self) -> None:
        """Hosted services disable CONFIG, but mostly leave INFO. With no limit, nothing goes."""
        try:
            memory = await self._redis.info("memory")
        except ResponseError:
            return
        policy = memory.get("maxmemory_policy", "noeviction")
        if policy != "noeviction" and memory.get("maxmemory") != 0:
            raise StoreUnusable(
                f"store: Redis has the maxmemory-policy {policy}, under which it drops tasks and "
                "webhooks when it is full. Set it to noeviction"
            )

    async def _sample(self) -> tuple[dict[str, bytes], set[str]]:
        """Some of the records, and the scopes of all tasks."""
        records: dict[str, bytes] = {}
        scopes, cursor = set(), None
        while cursor != b"0":
            wanted = SAMPLED_RECORDS - len(records)
            cursor, pairs, found = await self._call_in_time("sample", cursor or 0, wanted)
            records |= {key.decode(): sealed for key, sealed in pairs}
            scopes |= {scope.decode() for scope in found}
        return records, scopes

    async def _call_in_time(self, operation: str, *arguments: str | bytes | int) -> Any:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return await self._call(operation, *arguments)

    async def _call(self, operation: str, *arguments: str | bytes | int) -> Any:
        fingerprint = self._secret.fingerprint if self._secret else ""
        try:
            return await self._script(
                args=[operation, FORMAT, self._retention_ms, fingerprint, *arguments]
            )
        except ResponseError as error:
            word, _, found = str(error).partition(" ")
            if word == "FORMAT":
                check_format(int(found))
            if word == "FINGERPRINT" and self._secret:
                self._secret.compare(found)
            raise


def _milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else "never" if seconds == inf else str(ceil(seconds * 1000))
