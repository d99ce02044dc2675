"""What a request says about its origin counts only if a trusted proxy says it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address, ip_network
from itertools import takewhile

from aiohttp import hdrs, web
from multidict import CIMultiDict

from a2a_bridge.config import Config
from a2a_bridge.protocol import errors

_ORIGIN = re.compile(r"https?://([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?(/[\w.~%-]+)*", re.ASCII)
_FORWARDING = re.compile(r"forwarded$|x-forwarded-|x-real-ip$", re.IGNORECASE)
_CUSTOMARY = ("for", "proto", "host", "prefix")
_NODE = re.compile(r"^(?:\[(.*)\]|([\d.]+))(?::\w+)?$")  # an address, and perhaps a port


class Proxies:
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

    def vouch(self, headers: CIMultiDict[str], peer: str | None, caller_header: str | None) -> None:
        """Removes what the peer may not claim from the headers for the agent, and adds the peer."""
        if self.trusts(peer):
            hops = [*headers.getall(hdrs.X_FORWARDED_FOR, ()), peer or ""]
            headers[hdrs.X_FORWARDED_FOR] = ", ".join(hops)
            return
        for name in list(filter(_FORWARDING.match, headers)):
            headers.popall(name, None)
        if caller_header:
            headers.popall(caller_header, None)
        if peer:
            headers[hdrs.X_FORWARDED_FOR] = peer

    def client(self, request: web.BaseRequest) -> str:
        """The nearest address that is not a trusted proxy's."""
        address = request.remote or ""
        if self.trusts(address):
            for hop in reversed(_listed(request, hdrs.X_FORWARDED_FOR)):
                address = hop
                if not self.trusts(hop):
                    break
        return address

    def base_url(self, request: web.BaseRequest) -> str:
        """The bridge's URL as this caller reaches it."""
        if self._public_url:
            return self._public_url
        said = {"proto": request.scheme, "host": request.headers.get("Host", ""), "prefix": ""}
        if self.trusts(request.remote):
            claims = self._claims(request)
            said = {name: claims.get(name) or usual for name, usual in said.items()}
        base = f"{said['proto'].lower()}://{said['host']}{said['prefix'].rstrip('/')}"
        if not _ORIGIN.fullmatch(base):
            raise errors.INVALID_REQUEST(
                "The request's Host or forwarding headers name no valid URL"
            )
        return base

    def _claims(self, request: web.BaseRequest) -> Mapping[str, str]:
        """What the outermost trusted proxy says. Entries before its own are the caller's."""
        lists = {name: _listed(request, f"X-Forwarded-{name}") for name in _CUSTOMARY}
        if any(lists.values()):  # most proxies set these, and pass on a caller's own `Forwarded`
            depth = self._depth(lists["for"])
            return {name: values[-depth:][0] for name, values in lists.items() if values}
        depth = self._depth([_NODE.sub(r"\1\2", one.get("for", "")) for one in request.forwarded])
        return request.forwarded[-depth:][0] if request.forwarded else {}

    def _depth(self, hops: list[str]) -> int:
        """How many trusted proxies the request has come through."""
        return 1 + len(list(takewhile(self.trusts, reversed(hops))))


def _listed(request: web.BaseRequest, name: str) -> list[str]:
    return list(filter(None, map(str.strip, ",".join(request.headers.getall(name, ())).split(","))))
