"""What routes share of their issuers: keys and tokens. A reload keeps those that it still needs."""

from weakref import WeakValueDictionary

from a2a_bridge.agent.http.issuers import HttpIssuerClient
from a2a_bridge.agent.tokens import OAuthTokens, TokenFile, TokenSource
from a2a_bridge.callers.credentials import Authenticator
from a2a_bridge.callers.issuer_keys import IssuerKeys
from a2a_bridge.callers.tokens import TokenVerifier
from a2a_bridge.config import RouteConfig
from a2a_bridge.config.auth import Jwt
from a2a_bridge.store import Keys


class Issuers:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._client = HttpIssuerClient()
        self._issuer_keys = WeakValueDictionary[object, IssuerKeys]()
        self._verifiers = WeakValueDictionary[object, TokenVerifier]()
        self._tokens = WeakValueDictionary[object, OAuthTokens]()

    async def close(self) -> None:
        for shared in (self._issuer_keys, self._tokens):
            for one in shared.values():
                one.fetching.cancel()
        await self._client.close()

    def authenticator(self, route: RouteConfig) -> Authenticator | None:
        if not (route.auth and route.auth.is_required):
            return None
        verifier = self._verifier(route.auth.jwt) if route.auth.jwt else None
        return Authenticator(route.name, route.auth, verifier, self._keys)

    def token_source(self, route: RouteConfig) -> TokenSource | None:
        if oauth := route.agent.oauth:
            grant = oauth.token_url, oauth.client_id, oauth.client_secret, *oauth.scope
            return self._tokens.setdefault(grant, OAuthTokens(oauth, self._client))
        return TokenFile(route.agent.token_file) if route.agent.token_file else None

    def _verifier(self, jwt: Jwt) -> TokenVerifier:
        source = jwt.issuer, jwt.jwks_url
        issuer_keys = self._issuer_keys.setdefault(source, IssuerKeys(jwt, self._client))
        rules = source, jwt.claim, *jwt.audience
        return self._verifiers.setdefault(rules, TokenVerifier(jwt, issuer_keys, self._keys))
