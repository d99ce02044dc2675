"""Relay URLs: how they are made, recognised and hidden."""

import asyncio
import re
import secrets
import socket

import structlog
from yarl import URL

from a2a_bridge.config import Config, RouteConfig
from a2a_bridge.config.values import ANY_HOST
from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store import Keys

log = structlog.get_logger()

RELAY_PATH = "/~relay/"
# The tilde is rare in JSON and absent from base64, which makes a body quick to clear.
TILDE = ord("~")
_TOKEN = r"~a2ahook~[\w-]{43}"
_TOKEN_LENGTH = len("~a2ahook~") + 43
_URL = re.compile(rf"{RELAY_PATH}([\w.-]+)/({_TOKEN})$")
_TOKEN_IN_JSON = re.compile(_TOKEN.encode())
_BEFORE_TOKEN = re.compile(rb"https?[\w.:/\\\[\]%~-]+")
_LONGEST_BASE = 400


def new_token() -> str:
    return f"~a2ahook~{secrets.token_urlsafe(32)}"


def derived_token(keys: Keys, *parts: str) -> str:
    """The same parts give the same token, which only the secret's holder can work out."""
    digits = "".join(keys.digest("relay-url", half, *parts) for half in "12")
    return f"~a2ahook~{digits[:43]}"


def is_token(text: str) -> bool:
    return re.fullmatch(_TOKEN, text) is not None


def shows_relay(body: bytes) -> bool:
    return TILDE in body and _TOKEN_IN_JSON.search(body) is not None


def conceal(body: bytes, *, keeps_length: bool = False) -> bytes:
    """Blanks any relay URL that an agent has quoted. In protobuf each length has to stay true."""
    if TILDE not in body:
        return body
    *before_tokens, rest = _TOKEN_IN_JSON.split(body)
    pieces = [_without_base(text) + b"[webhook]" for text in before_tokens]
    if keeps_length:
        lengths = (len(text) + _TOKEN_LENGTH for text in before_tokens)
        pieces = list(map(bytes.ljust, pieces, lengths))
    return b"".join([*pieces, rest]) if pieces else body


def conceal_in(error: A2AError) -> None:
    error.message = conceal(error.message.encode(errors="replace")).decode()
    if error.data is not None and shows_relay(data := jsontext.dumps(error.data)):
        error.data = jsontext.loads(conceal(data))


def _without_base(text: bytes) -> bytes:
    start = text.rfind(b"http", -_LONGEST_BASE)
    return text[:start] if start >= 0 and _BEFORE_TOKEN.fullmatch(text, start) else text


class RelayUrls:
    """The base is never taken from a request's Host, which any caller can set."""

    def __init__(self, config: Config, route: RouteConfig) -> None:
        self.listener: tuple[str, int] | None = None  # The server sets it from its own socket.
        self._base = config.push.relay_url or config.public_url
        self._config = config
        self._route = route

    async def url(self, token: str) -> str:
        self._base = self._base or await self._own_address()
        return f"{self._base}{RELAY_PATH}{self._route.name}/{token}"

    def token_in(self, url: str) -> str | None:
        found = _URL.search(url)
        return found[2] if found and found[1] == self._route.name else None

    async def _own_address(self) -> str:
        if self._config.store or self.listener is None:
            raise errors.PUSH_NOT_SUPPORTED(
                "The bridge cannot relay webhooks until its operator sets push.relay_url"
            )
        host, port = self.listener
        if host in ANY_HOST:
            host = await _address_towards(URL(self._route.url))
        base = str(URL.build(scheme="https" if self._config.tls else "http", host=host, port=port))
        log.warning(
            "neither push.relay_url nor public_url is set, so agents get the bridge's own address",
            route=self._route.name,
            relay_url=base,
        )
        return base


async def _address_towards(upstream: URL) -> str:
    """Connecting a datagram socket sends nothing, but picks the address that the agent sees."""
    try:
        transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(
            asyncio.DatagramProtocol,
            remote_addr=(upstream.host or "", upstream.port or 0),
            family=socket.AF_INET6 if ":" in (upstream.host or "") else socket.AF_INET,
        )
    except OSError as error:
        failure = errors.AGENT_FAILED("The agent cannot be reached")
        raise failure.mark(had_no_effect=True, cause=str(error)) from None
    address = str(transport.get_extra_info("sockname")[0])
    transport.close()
    return address
