"""Decides which addresses the relay may dial. Any caller can choose a webhook's URL."""

import asyncio
import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from time import monotonic

from aiohttp import ThreadedResolver
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from a2a_bridge.config import Network, Push
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Json

Address = IPv4Address | IPv6Address

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # Older Pythons count most of it as global.
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# No public name has one label, or these endings (RFC 6761, 6762 and 8375, and ICANN's .internal).
_PRIVATE_NAME = re.compile(r"^[^.]+\.?$|\.(localhost|local|internal|home\.arpa)\.?$")
_LOOK_UP_SECONDS = 2
_REMEMBERED_SECONDS = 60
_MAX_REMEMBERED = 1000
_NOT_ALLOWED = "that this bridge may not call, unless its operator adds it to push.allow_hosts"


class Forbidden(OSError):
    """This is an OSError, so that aiohttp takes it for a failed look-up."""


class Guard(AbstractResolver):
    """As the relay's resolver, it judges the very addresses that are then dialled."""

    def __init__(self, push: Push, resolver: AbstractResolver | None = None) -> None:
        self._resolver = resolver or ThreadedResolver()
        self._allow_public = push.allow_public
        self._names: set[str] = set()
        self._networks: list[Network] = []
        self._admitted_until: dict[str, float] = {}
        for entry in push.allow_hosts:
            try:
                self._networks.append(ip_network(entry))
            except ValueError:
                self._names.add(entry)

    async def check_new_webhook(self, config: Json) -> None:
        """Judges a new webhook. A name with no address passes, since it may get one in time."""
        host = self.check(config).raw_host or ""
        if self._admitted_until.get(host, 0) > monotonic() or self._is_listed(host):
            return
        try:
            # With `allow_public` off no name is looked up, so only its form can tell.
            if not _literal(host) and (self._allow_public or _PRIVATE_NAME.search(host)):
                async with asyncio.timeout(_LOOK_UP_SECONDS):
                    await self.resolve(host, 0, socket.AF_UNSPEC)
        except Forbidden:
            raise Malformed("url", f"names a host {_NOT_ALLOWED}") from None
        except ValueError:
            raise Malformed("url", "has a host name that cannot be looked up") from None
        except OSError:
            pass
        if len(self._admitted_until) >= _MAX_REMEMBERED:
            self._admitted_until.clear()
        self._admitted_until[host] = monotonic() + _REMEMBERED_SECONDS

    def check(self, config: Json) -> URL:
        """Judges what needs no look-up: the scheme, a literal address and the headers."""
        try:
            url = URL(config["url"])
        except ValueError:
            raise Malformed("url", "is not a URL") from None
        if url.scheme not in ("http", "https") or not url.raw_host:
            raise Malformed("url", "must start with http:// or https://")
        address = _literal(url.raw_host)
        if address and not self._allows(address):
            raise Malformed("url", f"names an address {_NOT_ALLOWED}")
        in_headers = [config.get("token"), *config.get("authentication", {}).values()]
        if any(type(text) is str and _CONTROL.search(text) for text in in_headers):
            raise Malformed("token and authentication", "must hold no control characters")
        return url

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        if self._is_listed(host):
            return await self._resolver.resolve(host, port, family)
        found = await self._resolver.resolve(host, port, family) if self._allow_public else []
        if allowed := [one for one in found if self._allows(ip_address(one["host"]))]:
            return allowed
        raise Forbidden(f"{host} has no address that push.allow_hosts or allow_public permits")

    async def pinned(self, url: URL) -> URL:
        """The URL for a proxy, whose own look-up of a name might give a forbidden address."""
        host = url.raw_host or ""
        if address := _literal(host):
            return url.with_host(str(address))
        if self._is_listed(host):
            return url
        found = await self.resolve(host, url.port or 0, socket.AF_UNSPEC)
        return url.with_host(min(found, key=lambda one: one["family"] != socket.AF_INET)["host"])

    async def close(self) -> None:
        await self._resolver.close()

    def _is_listed(self, host: str) -> bool:
        return host.lower().rstrip(".") in self._names

    def _allows(self, address: Address) -> bool:
        address = getattr(address, "ipv4_mapped", None) or address
        listed = any(address in network for network in self._networks)
        return listed or (self._allow_public and _is_public(address))


def _literal(host: str) -> Address | None:
    with suppress(ValueError):
        return ip_address(host)
    with suppress(OSError, ValueError):
        # Resolvers also take such forms as 127.1 and 0x7f000001 for addresses.
        return IPv4Address(socket.inet_aton(host.rstrip(".")))
    return None


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv4Address):
        return (
            address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS
        )
    # These IPv6 addresses stand for IPv4 ones.
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if address.sixtofour:
        return _is_public(address.sixtofour)
    return address.is_global and address in _GLOBAL_UNICAST
