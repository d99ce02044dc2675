"""Tells whether a store was made with this secret. Under another, all it holds would seem gone."""

from collections.abc import Collection, Mapping
from contextlib import suppress

import structlog

from a2a_bridge.config import Config
from a2a_bridge.store.base import StoreUnusable
from a2a_bridge.store.keys import Keys

log = structlog.get_logger()


class SecretCheck:
    def __init__(self, config: Config, keys: Keys) -> None:
        self.fingerprint = keys.digest("fingerprint")
        self.routes_with_tasks: list[str] = []  # They are found in a store with no fingerprint.
        self._config = config
        self._keys = keys

    def compare(self, fingerprint: str) -> None:
        if fingerprint != self.fingerprint:
            raise self.refusal()

    def recognises(self, records: Mapping[str, bytes], scopes: Collection[str]) -> bool:
        """Judges a store with no fingerprint by some of its records, and its tasks' scopes.

        False if they cannot tell. The store then stays open to the secret that made it.
        """
        self.routes_with_tasks = self._routes_among(scopes, self._keys)
        if self.routes_with_tasks or not (records or scopes):
            return True
        if any(self._keys.unseal(sealed, key) for key, sealed in records.items()):
            return True
        if records or self._fits_the_kept_secret(scopes):
            raise self.refusal()
        log.warning(
            "the stored tasks match no route under this secret",
            remedy="If `secret` or a route's name has changed, restore it, or they are not "
            "listed. If all of them have a tenant, nothing is wrong",
        )
        return False

    def refusal(self) -> StoreUnusable:
        folder = self._config.state_dir
        remedy = (
            "Set `secret` to that one, or give up all that is stored by deleting the "
            "`a2a-bridge:*` keys in Redis"
            if self._config.store
            else f"Restore that one, as `secret` or in {folder / 'secret'}, or give up all that "
            f"is stored by removing {folder / 'bridge.sqlite3*'}"
        )
        return StoreUnusable(f"secret: the store was made with another secret. {remedy}")

    def _fits_the_kept_secret(self, scopes: Collection[str]) -> bool:
        with suppress(OSError):
            kept = Keys((self._config.state_dir / "secret").read_text().strip())
            return bool(self._routes_among(scopes, kept))
        return False

    def _routes_among(self, scopes: Collection[str], keys: Keys) -> list[str]:
        return [route.name for route in self._config.routes if keys.scope(route.name) in scopes]
