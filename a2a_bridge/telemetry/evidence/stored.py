"""Each route's evidence as one sealed record, to which all replicas add by compare-and-set."""

import os
import secrets
import socket
from typing import Any

from pydantic import TypeAdapter

from a2a_bridge.store import EncryptedStore
from a2a_bridge.telemetry.evidence.model import Evidence, Replica

_FORM = TypeAdapter(Evidence)


def _load(value: Any) -> Evidence:
    return _FORM.validate_python(value) if value else Evidence()


def _dump(evidence: Evidence) -> Any:
    return _FORM.dump_python(evidence, mode="json", exclude_defaults=True)


class StoredEvidence:
    def __init__(self, encrypted: EncryptedStore, retention: float) -> None:
        self._encrypted = encrypted
        # Under a route's name, it would count as live data that is lost if the route goes.
        self.records = encrypted.records("evidence", "", retention)

    async def read(self, *routes: str) -> list[Evidence]:
        found = await self._encrypted.read(*((self.records, (route,)) for route in routes))
        return [_load(stored.value) for stored in found]


class EvidenceWriter:
    """This process's share in one route's evidence. One `write` or `sign_off` runs at a time."""

    def __init__(self, stored: StoredEvidence, route: str) -> None:
        self.pending = Evidence()
        self._records = stored.records
        self._name = (route,)
        self._id = secrets.token_hex(8)
        self._replica_name = f"Process {os.getpid()} on {socket.gethostname()}"
        self._batches = 0
        self._unconfirmed: Any = None

    async def write(self, open_calls: int, now: float) -> Evidence:
        """Stores what is pending, and returns the whole. If the store fails, nothing is lost."""
        # A write that timed out may have landed, so it is repeated as it was.
        if self._unconfirmed:
            await self._add_batch(now)
        self._batches += 1
        batch, self.pending = self.pending, Evidence()
        batch.replicas = {self._id: Replica(self._replica_name, now, self._batches, open_calls)}
        self._unconfirmed = _dump(batch)
        return await self._add_batch(now)

    async def sign_off(self) -> None:
        """Says that all which this process has seen is stored."""

        def without_replica(value: Any) -> Any:
            if value:
                value.get("replicas", {}).pop(self._id, None)
            return value

        await self._records.update(self._name, without_replica)

    def unwritten(self, now: float) -> Evidence:
        """A copy of what the store may lack, with this process as its one replica."""
        evidence = _load(self._unconfirmed)
        evidence.add(_load(_dump(self.pending)), now)
        evidence.replicas = {self._id: Replica(self._replica_name, now, self._batches)}
        return evidence

    async def _add_batch(self, now: float) -> Evidence:
        whole = Evidence()

        def with_batch(value: Any) -> Any:
            nonlocal whole
            whole = _load(value)
            own = whole.replicas.get(self._id)
            if not own or own.batch < self._batches:
                whole.add(_load(self._unconfirmed), now)
            return _dump(whole)

        await self._records.update(self._name, with_batch)
        self._unconfirmed = None
        return whole
