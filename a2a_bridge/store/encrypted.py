"""JSON records under hashed names and encrypted, so that the store reveals neither."""

from typing import Any

from a2a_bridge.protocol import jsontext
from a2a_bridge.store.base import Store
from a2a_bridge.store.keys import Keys


class EncryptedStore:
    def __init__(self, store: Store, keys: Keys) -> None:
        self._store = store
        self._keys = keys

    def records(self, kind: str, route: str) -> "Records":
        return Records(self._store, self._keys, f"{kind}:{route}")


class Records:
    """The records of one kind on one route. A name is a tuple of strings."""

    def __init__(self, store: Store, keys: Keys, bucket: str) -> None:
        self._store = store
        self._keys = keys
        self._bucket = bucket

    async def get(self, name: tuple[str, ...]) -> Any:
        key = self._key(name)
        return self._opened(await self._store.get(self._bucket, key), key)

    async def put(self, name: tuple[str, ...], value: Any) -> None:
        key = self._key(name)
        await self._store.put(self._bucket, key, self._sealed(value, key))

    async def claim(self, name: tuple[str, ...], value: Any) -> Any:
        key = self._key(name)
        standing = await self._store.claim(self._bucket, key, self._sealed(value, key))
        return self._opened(standing, key)

    async def delete(self, name: tuple[str, ...]) -> None:
        await self._store.delete(self._bucket, self._key(name))

    async def count(self) -> int:
        return await self._store.count(self._bucket)

    def _key(self, name: tuple[str, ...]) -> str:
        return self._keys.digest(self._bucket, *name)

    def _sealed(self, value: Any, key: str) -> bytes:
        return self._keys.seal(jsontext.dumps(value), key)

    def _opened(self, sealed: bytes | None, key: str) -> Any:
        plain = sealed and self._keys.unseal(sealed, key)
        return jsontext.loads(plain) if plain else None
