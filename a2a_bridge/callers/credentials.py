"""A route's `auth`: finds out from a call's headers which caller makes it, or refuses it."""

from multidict import MultiMapping, istr

from a2a_bridge.callers.tokens import BadToken, TokenVerifier, VerifiedCaller
from a2a_bridge.config.auth import Auth
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store import Keys

_AUTHORIZATION = istr("Authorization")


class Authenticator:
    def __init__(self, realm: str, auth: Auth, tokens: TokenVerifier | None, keys: Keys) -> None:
        self.headers = auth.headers  # These are for the bridge, so the agent does not get them.
        self._realm = realm
        self._tokens = tokens
        self._forwards = bool(auth.jwt and auth.jwt.forward)
        self._keys = keys
        self._key_header = istr(auth.api_key_header)
        self._key_is_bearer = auth.key_is_bearer
        # Keys are compared by their keyed hashes, so the time taken tells nothing about any key.
        self._by_key: dict[str, VerifiedCaller] = {}
        for name, own_keys in auth.api_keys.items():
            holder = VerifiedCaller(name, keys.digest("key holder", name))
            for key in own_keys:
                self._by_key[keys.digest("api key", key.get_secret_value())] = holder

    async def verify(self, headers: MultiMapping[str]) -> VerifiedCaller:
        """One good credential is enough. Of two, the token names the caller."""
        token = bearer_token(headers.get(_AUTHORIZATION, ""))
        key = headers.get(self._key_header, "").strip() if self._by_key else ""
        key = (token or key) if self._key_is_bearer else key
        key_holder = self._by_key.get(self._keys.digest("api key", key)) if key else None
        if token and self._tokens:
            try:
                caller = await self._tokens.verify(token)
            except BadToken as fault:
                if not key_holder:
                    raise self._refusal(f"The token {fault}", is_bad_token=True) from None
            except A2AError:
                if not key_holder:
                    raise
            else:
                return caller._replace(token=token) if self._forwards else caller
        if not key_holder:
            raise self._refusal("The API key is not valid" if key else self._what_is_needed())
        return key_holder

    def _what_is_needed(self) -> str:
        ways = ["a bearer token"] if self._tokens else []
        ways += [f"an API key in {self._key_header}"] if self._by_key else []
        return f"This agent needs {' or '.join(ways)}"

    def _refusal(self, message: str, *, is_bad_token: bool = False) -> A2AError:
        """RFC 6750, section 3 gives the challenge for tokens. API keys have no standard one."""
        realm, challenges = f'realm="{self._realm}"', []
        if self._tokens or self._key_is_bearer:
            fault = f', error="invalid_token", error_description="{message}"'
            challenges.append(f"Bearer {realm}{fault if is_bad_token else ''}")
        if self._by_key and not self._key_is_bearer:
            challenges.append(f'ApiKey {realm}, header="{self._key_header}"')
        headers = {"WWW-Authenticate": ", ".join(challenges)}
        return errors.UNAUTHENTICATED(message).mark(headers=headers)


def bearer_token(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
