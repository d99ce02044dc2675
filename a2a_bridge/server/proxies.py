"""What a request says about its origin counts only if a trusted proxy says it."""

import re
from functools import lru_cache
from ipaddress import ip_address, ip_network

from aiohttp import hdrs, web
from multidict import CIMultiDict

from a2a_bridge.config import Config
from a2a_bridge.protocol import errors

_ORIGIN = re.compile(r"https?://([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?(/[\w.~%-]+)*", re.ASCII)
_FORWARDING = re.compile(r"forwarded$|x-forwarded-|x-real-ip$", re.IGNORECASE)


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
            hops = ",".join(request.headers.getall(hdrs.X_FORWARDED_FOR, ())).split(",")
            for hop in filter(None, map(str.strip, reversed(hops))):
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
            standard = request.forwarded[0] if request.forwarded else {}
            for name in said:
                first = request.headers.get(f"X-Forwarded-{name}", "").partition(",")[0].strip()
                said[name] = standard.get(name) or first or said[name]
        base = f"{said['proto'].lower()}://{said['host']}{said['prefix'].rstrip('/')}"
        if not _ORIGIN.fullmatch(base):
            raise errors.INVALID_REQUEST(
                "The request's Host or forwarding headers name no valid URL"
            )
        return base
