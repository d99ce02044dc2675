"""What a tap may show of a body and its headers. Masking is done here, so nothing else leaves.

Without content, only what the protocol itself defines is shown. A key that it does not define may
lead to anything, so only the kind and the size of its value are given.
"""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from a2a_bridge.webhooks.urls import conceal

HIDDEN = "<hidden>"
MAX_SECRETS = 30  # Each is looked for in every string.

_MAX_ITEMS = 100
_MAX_VALUES = 5000
_MAX_DEPTH = 40
_MAX_CHARACTERS = 2000
_SHORTEST_SECRET = 8


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The keys of every version, in lower case and with no underscores.
_CONTAINERS = _names(
    """params result error details fieldviolations message request msg parts content file task
    tasks status update artifact artifacts history statusupdate artifactupdate configuration
    acceptedoutputmodes referencetaskids extensions config configs pushnotification
    pushnotificationconfig taskpushnotificationconfig authentication schemes"""
)
_SHOWN_KEYS = _names(
    """jsonrpc method id kind type @type role state status timestamp code reason domain field
    messageid taskid contextid sessionid artifactid configid pushnotificationconfigid tenant index
    mimetype mediatype acceptedoutputmodes referencetaskids extensions scheme schemes final append
    lastchunk blocking returnimmediately historylength pagesize totalsize includeartifacts
    statustimestampafter parent"""
)
_LABEL = re.compile(r"[\w.:/+*@\[\]-]{0,128}", re.ASCII)
_KEY = re.compile(r"[@$]?[A-Za-z_][\w-]{0,39}", re.ASCII)
_CREDENTIAL = r"(?:token|credentials?|secret|password|authorization|cookie|api[_-]?key)"
_CREDENTIAL_KEY = re.compile(f"{_CREDENTIAL}$", re.IGNORECASE)
# A webhook's path may be its secret, and a file's query its signature.
_URL_KEYS = _names("url uri filewithuri")
_ORIGIN = re.compile(r"(https?://)(?:[^/?#]*@)?([^/?#@]*)(.*)", re.IGNORECASE | re.DOTALL)
_QUOTED_CREDENTIAL = re.compile(
    rf"""((?:{_CREDENTIAL}|ur[il])\\?["']\s*:\s*\\?["'])[^"']*|(\bbearer )[\w.~+/=-]{{8,}}""",
    re.IGNORECASE,
)
_PLAIN_HEADERS = _names(
    """a2a-version a2a-extensions x-a2a-extensions accept accept-encoding allow cache-control
    connection content-encoding content-length content-type date grpc-status grpc-timeout host
    keep-alive retry-after server te traceparent transfer-encoding user-agent via x-forwarded-for
    x-powered-by"""
)

Headers = Iterable[tuple[str, str]]


def masked_headers(headers: Headers) -> dict[str, str]:
    """Any header may be a credential, whatever the card says, so few are shown."""
    return {
        _valid(name)[:100]: _valid(text)[:200] if name.lower() in _PLAIN_HEADERS else HIDDEN
        for name, text in islice(headers, _MAX_ITEMS)
    }


def secrets_in(headers: Headers) -> set[str]:
    """What the hidden headers hold. An agent's error may quote one."""
    texts = (
        text for name, text in islice(headers, _MAX_ITEMS) if name.lower() not in _PLAIN_HEADERS
    )
    words = (word for text in texts for word in re.split(r"[\s;=,]+", text, maxsplit=_MAX_ITEMS))
    return set(islice((word for word in words if len(word) >= _SHORTEST_SECRET), MAX_SECRETS))


def masked_query(query: str) -> str:
    pairs = (pair.partition("=") for pair in query.split("&", _MAX_ITEMS)[:_MAX_ITEMS] if pair)
    return "&".join(
        f"{name}={text if _plain(name) in _SHOWN_KEYS and _LABEL.fullmatch(text) else HIDDEN}"
        if equals and _KEY.fullmatch(name)
        else HIDDEN
        for name, equals, text in pairs
    )


class Mask:
    """For one body, of which it shows a bounded part."""

    def __init__(self, *, shows_content: bool, secrets: Iterable[str] = ()) -> None:
        self._shows_content = shows_content
        self._secrets = secrets
        self._values_left = _MAX_VALUES

    def body(self, value: Any) -> Any:
        return self._value(value, "result", 0)

    def unreadable(self, body: bytes, *, is_text: bool) -> str:
        if not (self._shows_content and is_text):
            return f"<{len(body):,} bytes>"
        return self._text(body.decode(errors="replace"))

    def _value(self, value: Any, key: str, depth: int) -> Any:
        self._values_left -= 1
        if value is None or value in ("", [], {}):
            return value
        if _CREDENTIAL_KEY.search(key):
            return HIDDEN
        if isinstance(value, dict | list):
            may_open = self._shows_content or key in _CONTAINERS
            has_room = depth < _MAX_DEPTH and self._values_left > 0
            return (
                self._members(value, key, depth + 1)
                if may_open and has_room
                else _placeholder(value)
            )
        if not self._shows_content and not (key in _SHOWN_KEYS and _LABEL.fullmatch(str(value))):
            return _placeholder(value)
        if not isinstance(value, str):
            return value
        if key in _URL_KEYS and (url := _ORIGIN.match(value)):
            value = url[1] + url[2] + (f"/{HIDDEN}" if url[3].strip("/") else url[3])
        return self._text(value)

    def _members(self, value: dict[str, Any] | list[Any], key: str, depth: int) -> Any:
        more = [f"<{len(value) - _MAX_ITEMS:,} more>"] if len(value) > _MAX_ITEMS else []
        if isinstance(value, list):
            return [self._value(item, key, depth) for item in value[:_MAX_ITEMS]] + more
        members = dict.fromkeys(more)
        for position, (name, item) in enumerate(islice(value.items(), _MAX_ITEMS), 1):
            is_shown = self._shows_content or _KEY.fullmatch(name)
            shown = self._text(name) if is_shown else f"<key {position}>"
            members[shown] = self._value(item, _plain(name), depth)
        return members

    def _text(self, text: str) -> str:
        shown = conceal(text.encode(errors="replace")).decode()
        for secret in self._secrets:
            shown = shown.replace(secret, HIDDEN)
        cut = f"<{len(shown) - _MAX_CHARACTERS:,} more>" if len(shown) > _MAX_CHARACTERS else ""
        return _QUOTED_CREDENTIAL.sub(rf"\1\2{HIDDEN}", shown[:_MAX_CHARACTERS]) + cut


def _placeholder(value: Any) -> str:
    if isinstance(value, str | list | dict):
        kind = {str: "string", list: "list", dict: "object"}[type(value)]
        return f"<{kind} of {len(value):,}>"
    return "<boolean>" if isinstance(value, bool) else "<number>"


def _plain(key: str) -> str:
    return key[-100:].replace("_", "").lower()


def _valid(text: str) -> str:
    """A header can be any bytes, and JSON cannot."""
    return text.encode(errors="replace").decode()
