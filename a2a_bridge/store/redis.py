"""The store for replicas: Redis or Valkey. The work is done by `redis.lua`."""

from importlib.resources import files
from typing import Any

import orjson
import structlog
from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError

from a2a_bridge.protocol import timestamps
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

log = structlog.get_logger()

_SCRIPT = files(__package__).joinpath("redis.lua").read_text()
_TIME_WIDTH = len(timestamps.sortable(timestamps.now()))
_PATIENCE_SECONDS = 2


class RedisStore(Store):
    shared = True
    batch_seconds = 0.05  # a list waits this out, to see what other replicas have noted

    def __init__(self, url: str, retention: float) -> None:
        try:
            pool = BlockingConnectionPool.from_url(
                url,
                timeout=_PATIENCE_SECONDS,
                socket_timeout=_PATIENCE_SECONDS,
                socket_connect_timeout=_PATIENCE_SECONDS,
                # Once, for a pooled connection that the server has closed.
                retry=Retry(NoBackoff(), 1, (RedisConnectionError,)),
            )
        except ValueError:
            raise StoreUnusable("store: the URL has a bad port or option") from None
        self._redis = Redis.from_pool(pool)
        self._script = self._redis.register_script(_SCRIPT)
        self._retention_ms = max(1, round(retention * 1000))

    async def open(self) -> None:
        try:
            await self._call("open")
        except (RedisError, OSError) as error:
            log.warning("the store is down; calls that need it will fail", cause=str(error))

    async def close(self) -> None:
        await self._redis.aclose()

    async def record(self, sightings: list[Sighting]) -> None:
        batch = orjson.dumps(sightings, default=tuple)
        await self._run("record", batch)

    async def page(self, shelf: Shelf, before: Entry | None, limit: int) -> list[Entry]:
        start = f"({before.time}{before.task_id}" if before else "+"
        members = [member.decode() for member in await self._run("page", *shelf, start, limit)]
        return [Entry(member[:_TIME_WIDTH], member[_TIME_WIDTH:]) for member in members]

    async def total(self, shelf: Shelf) -> int:
        return int(await self._run("total", *shelf))

    async def forget(self, scope: str, task_id: str) -> None:
        await self._run("forget", scope, task_id)

    async def get(self, bucket: str, key: str) -> bytes | None:
        return await self._run("get", bucket, key) or None

    async def put(self, bucket: str, key: str, value: bytes) -> None:
        await self._run("put", bucket, key, value)

    async def claim(self, bucket: str, key: str, value: bytes) -> bytes:
        return bytes(await self._run("claim", bucket, key, value))

    async def delete(self, bucket: str, key: str) -> None:
        await self._run("delete", bucket, key)

    async def count(self, bucket: str) -> int:
        return int(await self._run("count", bucket))

    async def _run(self, operation: str, *arguments: str | bytes | int) -> Any:
        try:
            return await self._call(operation, *arguments)
        except (RedisError, OSError, StoreUnusable) as error:
            raise unavailable(error) from None

    async def _call(self, operation: str, *arguments: str | bytes | int) -> Any:
        try:
            return await self._script(args=[operation, FORMAT, self._retention_ms, *arguments])
        except RedisError as error:
            if str(error).startswith("FORMAT "):
                check_format(int(str(error).split()[1]))
            raise
