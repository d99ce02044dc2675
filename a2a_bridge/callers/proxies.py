"""What a request says about its origin counts only if a trusted proxy says it."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from ipaddress import ip_address, ip_network
from itertools import takewhile

from multidict import MultiMapping

from a2a_bridge.config import Config
from a2a_bridge.protocol import errors

_ORIGIN = re.compile(r"https?://([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?(/[\w.~%-]+)*", re.ASCII)
_CUSTOMARY = ("for", "proto", "host", "prefix")
_NODE = re.compile(r"^(?:\[(.*)\]|([\d.]+))(?::\w+)?$")  # an address, and perhaps a port

_Forwarded = Sequence[Mapping[str, str]]


def proxy_headers(caller_header: str | None) -> re.Pattern[str]:
    """Finds the headers that only a trusted proxy may set, among lines of lower-case names.

    WSGI servers read X_User as X-User, so either spelling counts.
    """
    names = ["forwarded", "x-forwarded-.*", "x-real-ip"]
    names += [re.escape(caller_header.lower()).replace("\\-", "-")] if caller_header else []
    either_way = re.sub("[-_]", "[-_]", "|".join(names))
    return re.compile(rf"\n({either_way})(?=\n)")


class TrustedProxies:
    def __init__(self, config: Config) -> None:
        self._networks = [ip_network(text) for text in config.trusted_proxies]
        self._public_url = config.public_url
        self.trusts = lru_cache(maxsize=1024)(self._is_listed)

    def _is_listed(self, address: str | None) -> bool:
        try:
            parsed = ip_address(address or "")
        except ValueError:
            return False
        parsed = getattr(parsed, "ipv4_mapped", None) or parsed
        return any(parsed in network for network in self._networks)

    def client_address(self, peer: str, headers: MultiMapping[str]) -> str:
        """The nearest address that is not a trusted proxy's."""
        for hop in reversed(_listed(headers, "X-Forwarded-For")):
            if not self.trusts(peer):
                break
            peer = hop
        return peer

    def base_url(
        self, peer: str, scheme: str, headers: MultiMapping[str], forwarded: _Forwarded
    ) -> str:
        """The bridge's URL as this caller reaches it. `forwarded` is that header, parsed."""
        if self._public_url:
            return self._public_url
        said = {"proto": scheme, "host": headers.get("Host", ""), "prefix": ""}
        if self.trusts(peer):
            claims = self._claims(headers, forwarded)
            said = {name: claims.get(name) or usual for name, usual in said.items()}
        base = f"{said['proto'].lower()}://{said['host']}{said['prefix'].rstrip('/')}"
        if not _ORIGIN.fullmatch(base):
            raise errors.INVALID_REQUEST(
                "The request's Host or forwarding headers name no valid URL"
            )
        return base

    def _claims(self, headers: MultiMapping[str], forwarded: _Forwarded) -> Mapping[str, str]:
        """What the outermost trusted proxy says. Entries before its own are the caller's."""
        lists = {name: _listed(headers, f"X-Forwarded-{name}") for name in _CUSTOMARY}
        if any(lists.values()):  # Most proxies set these, and pass on a caller's own `Forwarded`.
            depth = self._depth(lists["for"])
            return {name: values[-depth:][0] for name, values in lists.items() if values}
        depth = self._depth([_NODE.sub(r"\1\2", one.get("for", "")) for one in forwarded])
        return forwarded[-depth:][0] if forwarded else {}

    def _depth(self, hops: list[str]) -> int:
        """How many trusted proxies the request has come through."""
        return 1 + len(list(takewhile(self.trusts, reversed(hops))))


def _listed(headers: MultiMapping[str], name: str) -> list[str]:
    return list(filter(None, map(str.strip, ",".join(headers.getall(name, ())).split(","))))
