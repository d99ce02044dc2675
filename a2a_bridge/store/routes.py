"""Which route names the store holds data under, so that a renamed route loses none silently."""

from collections.abc import Collection
from math import inf
from time import monotonic

import structlog

from a2a_bridge.store.base import Store
from a2a_bridge.store.encrypted import EncryptedStore
from a2a_bridge.store.secret_check import SecretCheck

log = structlog.get_logger()

_TASKS = "tasks"


class RouteNames:
    def __init__(
        self, store: Store, encrypted: EncryptedStore, secret: SecretCheck, retention: float
    ) -> None:
        self._store = store
        self._encrypted = encrypted
        self._secret = secret
        self._renewal_seconds = min(60, retention / 20)
        self._marked: dict[str, float] = {}

    async def mark(self, route: str) -> None:
        """The index has only a hash of a route's name, so a record says that it has tasks."""
        if monotonic() > self._marked.get(route, -inf) + self._renewal_seconds:
            await self._encrypted.records(_TASKS, route).put((), True)
            self._marked[route] = monotonic()

    async def unconfigured(self, configured: Collection[str]) -> list[str]:
        stored = {bucket.partition(":")[2] for bucket in await self._store.buckets()}
        return sorted(stored.difference(configured, [""]))  # The blank one belongs to no route.

    async def log_missing(self, configured: Collection[str]) -> None:
        missing = await self.unconfigured(configured)
        # Tasks that were stored with no mark get one while their route's name is still known.
        while unmarked := self._secret.routes_with_tasks:
            await self.mark(unmarked[-1])
            unmarked.pop()
        for route in missing:
            log.warning(
                "the store holds live data of a route that is not in the config",
                route=route,
                remedy="If it was renamed, give it this name again, and set `path` for the new "
                "URL; until then its tasks are not listed and its webhooks are not relayed. "
                "If it was removed, its data expires after `retention`",
            )
