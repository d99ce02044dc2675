"""The only state: an index of tasks, and sealed records for webhooks and 0.1 task ids.

`Store` is the interface, with SQLite and Redis behind it. The layers above use it through
`TaskIndex`, which batches writes, and `Vault`, which encrypts. A store that is down raises the
`store_unavailable` error, and only in the calls that need it.
"""

from dataclasses import dataclass

from a2a_bridge.config import Config
from a2a_bridge.store.base import Entry, Shelf, Sighting, Store, StoreUnusable
from a2a_bridge.store.index import TaskIndex
from a2a_bridge.store.keys import Keys, kept_secret
from a2a_bridge.store.sqlite import SqliteStore
from a2a_bridge.store.vault import Vault

__all__ = ["Entry", "Keys", "Shelf", "Sighting", "State", "StoreUnusable", "TaskIndex", "Vault"]


@dataclass(frozen=True)
class State:
    store: Store
    keys: Keys
    index: TaskIndex
    vault: Vault

    @classmethod
    async def open(cls, config: Config) -> "State":
        secret = config.secret.get_secret_value() if config.secret else None
        keys = Keys(secret or kept_secret(config.state_dir))
        store = _back_end(config)
        try:
            await store.open()
        except StoreUnusable:
            await store.close()
            raise
        return cls(store, keys, TaskIndex(store), Vault(store, keys))

    async def close(self) -> None:
        await self.index.close()
        await self.store.close()


def _back_end(config: Config) -> Store:
    if not config.store:
        return SqliteStore(config.state_dir / "bridge.sqlite3", config.retention)
    try:
        from a2a_bridge.store.redis import RedisStore
    except ImportError:
        raise StoreUnusable("store: Redis needs the package's `redis` extra") from None
    return RedisStore(config.store, config.retention)
