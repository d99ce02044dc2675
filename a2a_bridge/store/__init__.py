"""The only state: an index of tasks, and sealed records for everything else.

`Store` is the interface, with SQLite and Redis behind it. The layers above use it through
`TaskIndex`, which batches writes, and `EncryptedStore`. A store that is down raises the
`store_unavailable` error, and only in the calls that need it.
"""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

from a2a_bridge.config import Config
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store.base import (
    IndexedTask,
    ListPosition,
    Store,
    StoreUnusable,
    TaskQuery,
    TaskUpdate,
    Write,
)
from a2a_bridge.store.encrypted import EncryptedStore, Name, Records, StoredRecord, attempts
from a2a_bridge.store.ids import is_shortened
from a2a_bridge.store.index import TaskIndex
from a2a_bridge.store.journal import Journal
from a2a_bridge.store.keys import Keys, load_or_create_secret
from a2a_bridge.store.places import LiveTasks, Places
from a2a_bridge.store.route_index import RouteIndex
from a2a_bridge.store.routes import RouteNames
from a2a_bridge.store.secret_check import SecretCheck
from a2a_bridge.store.sqlite import SqliteStore

__all__ = [
    "EncryptedStore",
    "IndexedTask",
    "Keys",
    "ListPosition",
    "LiveTasks",
    "Name",
    "Places",
    "Records",
    "RouteIndex",
    "Storage",
    "StoreUnusable",
    "StoredRecord",
    "TaskIndex",
    "TaskQuery",
    "TaskUpdate",
    "Write",
    "attempts",
    "is_shortened",
]

_DATABASE = "bridge.sqlite3"
_RETRY_SECONDS = 1


@dataclass
class Storage:
    store: Store
    keys: Keys
    index: TaskIndex
    encrypted: EncryptedStore
    _routes: RouteNames
    _route_check: asyncio.Task[None] | None = None

    @classmethod
    async def open(cls, config: Config, *, serves: bool = True) -> "Storage":
        """A process that serves no calls leaves the journal to the one that does."""
        secret = config.secret.get_secret_value() if config.secret else None
        keys = Keys(secret or load_or_create_secret(config.state_dir, config.state_dir / _DATABASE))
        store, check = _back_end(config), SecretCheck(config, keys)
        try:
            await store.open(check)
        except StoreUnusable:
            await store.close()
            raise
        encrypted = EncryptedStore(store, keys)
        routes = RouteNames(store, encrypted, check, config.retention)
        journal = None if config.store or not serves else Journal(config.state_dir / _DATABASE)
        return cls(store, keys, TaskIndex(store, routes, journal), encrypted, routes)

    @staticmethod
    def exists(config: Config) -> bool:
        """False if opening it would make a new database."""
        try:
            return bool(config.store) or (config.state_dir / _DATABASE).exists()
        except OSError:  # Opening it will say what is wrong.
            return True

    async def other_routes(self, configured: Collection[str]) -> list[str]:
        """Those that have live data, and are not among these."""
        return await self._routes.unconfigured(configured)

    def check_routes(self, configured: Collection[str]) -> None:
        """Logs each other route that has live data, as soon as the store answers."""
        if self._route_check:
            self._route_check.cancel()
        self._route_check = asyncio.create_task(self._check_routes(configured))

    async def close(self) -> None:
        if self._route_check:
            self._route_check.cancel()
        await self.index.close()
        await self.store.close()

    async def _check_routes(self, configured: Collection[str]) -> None:
        await self.index.flush()
        while True:
            try:
                return await self._routes.log_missing(configured)
            except A2AError:
                await asyncio.sleep(_RETRY_SECONDS)


def _back_end(config: Config) -> Store:
    if not config.store:
        return SqliteStore(config.state_dir / _DATABASE, config.retention)
    try:
        from a2a_bridge.store.redis import RedisStore
    except ImportError:
        raise StoreUnusable("store: Redis needs the package's `redis` extra") from None
    return RedisStore(config.store, config.retention)
