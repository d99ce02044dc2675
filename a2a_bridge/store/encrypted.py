"""JSON records under hashed names and encrypted, so that the store reveals neither.

A record can be changed in three ways, from the plainest up:

    await records.put(name, value)
    await records.update(name, lambda count: (count or 0) + 1)      # compare-and-set, retried
    await encrypted.commit(stored.replace(value), others.write(name, value))   # all or none

A record that is written with `due_in` joins its kind's due queue, and `lease_due` gives it to one
replica at a time. `StoredRecord.replace` then fails if another has taken over and written first.
"""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from a2a_bridge.protocol import jsontext
from a2a_bridge.store.base import ABSENT, BucketStats, RecordKey, Store, Write, unavailable
from a2a_bridge.store.due_poller import DuePoller
from a2a_bridge.store.keys import Keys

Name = tuple[str, ...]

# Each conflict means that another writer has succeeded, so only a crowd can use these up.
_MAX_CONFLICTS = 200


class EncryptedStore:
    def __init__(self, store: Store, keys: Keys) -> None:
        self._store = store
        self._keys = keys
        self._due_poller = DuePoller(store)

    def records(self, kind: str, route: str, lifetime: float | None = None) -> "Records":
        """They last `lifetime` seconds from their last write, or `retention` from any use."""
        return Records(self._store, self._keys, f"{kind}:{route}", lifetime)

    async def read(self, *wanted: tuple["Records", Name]) -> list["StoredRecord"]:
        """Reads distinct records of any kinds as they stood at one moment, in one round trip."""
        kinds = {records.key_of(name): records for records, name in wanted}
        renewed = [record_key for record_key, records in kinds.items() if records.lifetime is None]
        found = zip(kinds.items(), await self._store.read(list(kinds), renewed), strict=True)
        return [
            StoredRecord(records, record_key, sealed) for (record_key, records), sealed in found
        ]

    async def commit(self, *writes: Write) -> bool:
        """Makes all the writes, or none if a record that one replaces has changed."""
        return await self._store.commit(writes)

    def notify_when_due(self, records: "Records", is_due: asyncio.Event) -> Callable[[], None]:
        """Sets the event soon after one of them is due, until the returned function is called."""
        return self._due_poller.add(records.bucket, is_due)


@dataclass
class StoredRecord:
    """A record as it was read. Its value is None if there was none."""

    records: "Records"
    record_key: RecordKey
    ciphertext: bytes  # It is empty if there was none.

    @cached_property
    def value(self) -> Any:
        plain = self.ciphertext and self.records.keys.unseal(self.ciphertext, self.record_key.key)
        return jsontext.loads_unlimited(plain) if plain else None

    def require_unchanged(self) -> Write:
        """A write that only makes its commit depend on this record, and renews it."""
        return Write(self.record_key, self.ciphertext, self.ciphertext, self.records.lifetime)

    def replace(self, value: Any, *, due_in: float | None = None) -> Write:
        """A write that holds only if the record is still as it was read. None deletes it."""
        return self.records.write_at(self.record_key, value, self.ciphertext, due_in)


class Records:
    """The records of one kind on one route. A name is a tuple of strings."""

    def __init__(self, store: Store, keys: Keys, bucket: str, lifetime: float | None) -> None:
        self.lifetime = lifetime
        self._store = store
        self.keys = keys
        self.bucket = bucket

    async def get(self, name: Name) -> Any:
        return (await self.read(name)).value

    async def read(self, name: Name) -> StoredRecord:
        record_key = self.key_of(name)
        (sealed,) = await self._store.read([record_key], () if self.lifetime else [record_key])
        return StoredRecord(self, record_key, sealed)

    async def put(self, name: Name, value: Any, *, due_in: float | None = None) -> None:
        await self._store.commit([self.write(name, value, due_in=due_in)])

    async def delete(self, name: Name) -> None:
        await self.put(name, None)

    async def claim(self, name: Name, value: Any) -> Any:
        """Stores the value unless the name has one, and returns whichever now stands."""
        if await self._store.commit([self.write_at(self.key_of(name), value, ABSENT)]):
            return value
        return await self.update(name, lambda standing: value if standing is None else standing)

    async def update(
        self, name: Name, change: Callable[[Any], Any], *, due_in: float | None = None
    ) -> Any:
        """Stores and returns `change(value)`, which is called again if another writer was first.

        None stands for no record, on both sides. `change` may alter its argument and return it.
        """
        for _ in attempts():
            stored = await self.read(name)
            before = jsontext.dumps(stored.value)
            value = change(stored.value)
            is_same = due_in is None and jsontext.dumps(value) == before
            if is_same or await self._store.commit([stored.replace(value, due_in=due_in)]):
                break
        return value

    async def lease_due(self, limit: int, seconds: float) -> list[StoredRecord]:
        """Returns those that are due, and makes them due again only after `seconds`."""
        leased = await self._store.lease_due(self.bucket, limit, seconds)
        return [
            StoredRecord(self, RecordKey(self.bucket, key), sealed)
            for key, sealed in leased.items()
        ]

    async def count(self) -> int:
        return (await self.bucket_stats()).records

    async def bucket_stats(self) -> BucketStats:
        return await self._store.bucket_stats(self.bucket)

    def write(self, name: Name, value: Any, *, due_in: float | None = None) -> Write:
        """A write for `EncryptedStore.commit`, whatever the record holds now. None deletes it."""
        return self.write_at(self.key_of(name), value, None, due_in)

    def write_at(
        self, record_key: RecordKey, value: Any, expected: bytes | None, due_in: float | None = None
    ) -> Write:
        sealed = ABSENT if value is None else self.keys.seal(jsontext.dumps(value), record_key.key)
        return Write(record_key, sealed, expected, self.lifetime, due_in)

    def key_of(self, name: Name) -> RecordKey:
        return RecordKey(self.bucket, self.keys.digest(self.bucket, *name))

    def as_written_by(self, write: Write) -> StoredRecord:
        """The record as a write has left it."""
        return StoredRecord(self, write.record_key, write.value)


def attempts() -> Iterator[int]:
    """Bounds a loop that tries a commit again after each conflict."""
    yield from range(_MAX_CONFLICTS)
    raise unavailable(f"other writers changed a record {_MAX_CONFLICTS} times in a row")
