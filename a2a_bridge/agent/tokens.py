"""Where the bridge gets its own bearer token for an agent: from an issuer, or from a file."""

import re
from base64 import b64encode
from contextlib import suppress
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any, Protocol
from urllib.parse import quote

import structlog

from a2a_bridge.agent.issuers import (
    IssuerClient,
    IssuerFailed,
    IssuerReply,
    SharedFetch,
    without_query,
)
from a2a_bridge.config.auth import OAuth
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError

log = structlog.get_logger()

PAUSE_SECONDS = 1  # After a fetch that did not help, the next one waits this long.
_UNSTATED_SECONDS = 300  # This is the life of a token that comes with no `expires_in`.
# A token is renewed in the background after the first share of its life, and used until the second.
_RENEW_AFTER, _USE_UNTIL = 0.75, 0.95
_MAX_TOKEN_BYTES = 2**16
_TOKEN = re.compile(r"\s*(?:bearer +)?([!-~]+)\s*", re.IGNORECASE | re.ASCII)
# RFC 6749, 5.2 and RFC 8707, 2. Any other text from a token endpoint could quote the secret.
_ERROR_CODES = (
    *("invalid_request", "invalid_client", "invalid_grant", "invalid_scope", "invalid_target"),
    *("unauthorized_client", "unsupported_grant_type"),
)


class TokenSource(Protocol):
    """Each method raises `A2AError` if there is no token to be had."""

    async def current(self) -> str: ...

    async def renewed(self, refused: str) -> str:
        """A token to try in place of one that the agent refused. It may be the same one."""


class OAuthTokens:
    """The client credentials grant (RFC 6749, 4.4)."""

    def __init__(self, settings: OAuth, client: IssuerClient) -> None:
        self.fetching = SharedFetch()
        self._settings = settings
        self._client = client
        self._token = ""
        self._failure = ""
        self._renew_at = self._use_until = self._next_fetch = -inf
        self._puts_secret_in_form = False

    async def current(self) -> str:
        now = monotonic()
        if now >= self._renew_at and now >= self._next_fetch:
            self.fetching.start(self._fetch)
        if now >= self._use_until:
            await self.fetching.wait()
            if self._failure:
                raise _no_token("agent.oauth", self._failure)
        return self._token

    async def renewed(self, refused: str) -> str:
        if refused == self._token and monotonic() >= self._next_fetch:
            self.fetching.start(self._fetch)
        await self.fetching.wait()
        if self._failure and refused == self._token:
            raise _no_token("agent.oauth", self._failure)
        return self._token

    async def _fetch(self) -> None:
        asked_at = monotonic()
        try:
            self._token, seconds = self._read(await self._ask())
        except IssuerFailed as failure:
            if str(failure) != self._failure:
                log.warning("cannot get a token for an agent", cause=str(failure))
            self._failure, self._next_fetch = str(failure), monotonic() + PAUSE_SECONDS
        else:
            self._failure = ""
            self._renew_at = asked_at + seconds * _RENEW_AFTER
            self._use_until = asked_at + seconds * _USE_UNTIL

    async def _ask(self) -> IssuerReply:
        """RFC 6749, 2.3.1 has two places for the secret, and a client may be allowed only one."""
        reply = await self._post(self._puts_secret_in_form)
        if reply.status in (400, 401, 403):
            other = await self._post(not self._puts_secret_in_form)
            if other.status == 200:
                self._puts_secret_in_form = not self._puts_secret_in_form
                return other
        return reply

    async def _post(self, puts_secret_in_form: bool) -> IssuerReply:
        settings = self._settings
        name, secret = settings.client_id, settings.client_secret.get_secret_value()
        form, headers = {"grant_type": "client_credentials"}, {}
        if settings.scope:
            form["scope"] = " ".join(settings.scope)
        if puts_secret_in_form:
            form |= {"client_id": name, "client_secret": secret}
        else:
            pair = f"{quote(name, safe='')}:{quote(secret, safe='')}"
            headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        return await self._client.post(settings.token_url, form, headers)

    def _read(self, reply: IssuerReply) -> tuple[str, float]:
        where, content = without_query(self._settings.token_url), reply.content
        if reply.status != 200:
            code = f": {content['error']}" if content.get("error") in _ERROR_CODES else ""
            raise IssuerFailed(f"{where} answers HTTP {reply.status}{code}")
        token = _bearer_token(content.get("access_token"))
        if not token or str(content.get("token_type") or "bearer").lower() != "bearer":
            raise IssuerFailed(f"{where} answers with no bearer token")
        return token, _lifetime(content.get("expires_in"))


class TokenFile:
    """A token that something else renews, such as a Kubernetes projected volume."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._token = ""
        self._version: tuple[int, ...] = ()

    async def current(self) -> str:
        """While the file is being replaced, and so is missing or empty, the last token serves."""
        problem = "does not hold one token"
        try:
            self._read_if_changed()
        except OSError as error:
            problem = f"cannot be read: {error.strerror}"
        if not self._token:
            raise _no_token("agent.token_file", f"{self._path} {problem}")
        return self._token

    async def renewed(self, refused: str) -> str:
        self._version = ()  # A coarse clock can give two versions of a file the same time.
        return await self.current()

    def _read_if_changed(self) -> None:
        status = self._path.stat()
        version = status.st_ino, status.st_ctime_ns, status.st_size
        if version != self._version:
            with self._path.open(encoding="utf-8-sig", errors="replace") as file:
                self._token = _bearer_token(file.read(_MAX_TOKEN_BYTES + 1)) or self._token
            self._version = version


def _bearer_token(text: Any) -> str:
    """Blank unless it is fit for a header."""
    found = type(text) is str and len(text) <= _MAX_TOKEN_BYTES and _TOKEN.fullmatch(text)
    return found[1] if found else ""


def _lifetime(stated: Any) -> float:
    """Microsoft's older endpoints write the number as a string."""
    with suppress(TypeError, ValueError, OverflowError):
        if 0 < (seconds := float(stated)) < inf:
            return seconds
    return _UNSTATED_SECONDS


def _no_token(key: str, cause: str) -> A2AError:
    message = f"The bridge cannot get its own token for the agent ({key})"
    return errors.TOKEN_UNAVAILABLE(message).mark(cause=cause)
