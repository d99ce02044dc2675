"""An issuer's published keys: fetched when first needed, kept, and fetched again sparingly."""

from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any

import structlog
from joserfc import jwk
from joserfc.errors import JoseError

from a2a_bridge.agent.issuers import IssuerClient, IssuerFailed, SharedFetch, without_query
from a2a_bridge.config.auth import Jwt
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Json

log = structlog.get_logger()

# While the issuer answers, a key that it withdraws is trusted for twice this long at most.
FRESH_SECONDS = 300
RETRY_SECONDS = 1  # After a failure, the next fetch waits this long.
# Anyone can send a token that no known key has signed. Such tokens cause one fetch in this time,
# and one more after a quiet spell, so that a stray one does not hold up a real rotation.
REFETCH_SECONDS = 5
_PUBLIC_KEY_TYPES = ("RSA", "EC", "OKP")


class IssuerKeys:
    def __init__(self, settings: Jwt, client: IssuerClient) -> None:
        self.fetching = SharedFetch()
        self._settings = settings
        self._client = client
        self._keys: list[jwk.Key] = []
        self._published: Any = None
        self._failure = ""
        self._stale_at = self._retry_at = self._next_refetch = -inf

    def known(self) -> list[jwk.Key]:
        """The same list for as long as the keys stay the same.

        Stale keys serve while new ones are fetched. Very old ones serve only if that has failed.
        """
        overdue = monotonic() - self._stale_at
        if overdue >= 0:
            self.fetching.start(self._fetch)
        return self._keys if overdue < FRESH_SECONDS or self._failure else []

    async def fetch_again(self) -> A2AError | None:
        """For a token that no known key has signed. Gives the error if the issuer is down."""
        now = monotonic()
        if self._failure:
            if now >= self._retry_at:
                self.fetching.start(self._fetch)
        elif now >= self._next_refetch and not self.fetching.is_running:
            self._next_refetch = max(self._next_refetch, now - REFETCH_SECONDS) + REFETCH_SECONDS
            self.fetching.start(self._fetch)
        await self.fetching.wait()
        if not self._failure:
            return None
        message = "The token cannot be checked now, since its issuer's keys cannot be fetched"
        headers = {"Retry-After": str(RETRY_SECONDS)}
        return errors.ISSUER_UNAVAILABLE(message).mark(headers=headers, cause=self._failure)

    async def _fetch(self) -> None:
        try:
            url = self._settings.jwks_url or await self._discover()
            published = (await self._get(url)).get("keys")
            if type(published) is not list:
                raise IssuerFailed(f"{without_query(url)} answers with no JWK Set")
        except IssuerFailed as failure:
            if str(failure) != self._failure:
                issuer = self._settings.issuer
                log.warning("cannot fetch an issuer's keys", issuer=issuer, cause=str(failure))
            self._failure, self._retry_at = str(failure), monotonic() + RETRY_SECONDS
            self._stale_at = monotonic() + REFETCH_SECONDS
            return
        self._failure, self._stale_at = "", monotonic() + FRESH_SECONDS
        if published != self._published:
            self._published, self._keys = published, _signing_keys(published)

    async def _discover(self) -> str:
        issuer, url = self._settings.issuer, self._settings.metadata_url
        metadata = await self._get(url)
        stated, jwks_url = metadata.get("issuer"), str(metadata.get("jwks_uri"))
        if stated != issuer:  # OpenID Connect Discovery 1.0, section 4.3.
            raise IssuerFailed(f"{url} names the issuer {stated!r:.200}, not auth.jwt.issuer")
        if not jwks_url.startswith(("https://", issuer.partition("//")[0] + "//")):
            raise IssuerFailed(f"{url} names no jwks_uri that is as safe as itself")
        return jwks_url

    async def _get(self, url: str) -> Json:
        status, content = await self._client.get(url)
        if status != 200:
            raise IssuerFailed(f"{without_query(url)} answers HTTP {status}")
        return content


def _signing_keys(published: list[Any]) -> list[jwk.Key]:
    """RFC 7517, section 5: a key that cannot be used is passed over, and spoils no other."""
    keys = []
    for one in published:
        if type(one) is dict and one.get("kty") in _PUBLIC_KEY_TYPES and one.get("use") != "enc":
            with suppress(JoseError, ValueError, TypeError, KeyError):
                keys.append(jwk.import_key(one))
    return keys
