"""The proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY choose for a URL.

aiohttp's `trust_env` would also send the passwords in `.netrc`, and takes a thread for each call.
"""

import re
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies

from yarl import URL

from a2a_bridge.config import ConfigError

_SCHEMES = ("http", "https")


class OutboundProxies:
    def __init__(self) -> None:
        found = getproxies()
        self.by_scheme = {key: _parsed(key, text) for key, text in found.items() if key in _SCHEMES}
        self._exempt = re.findall(r"[^\s,]+", found.get("no", "").lower())

    def choose(self, url: URL) -> URL | None:
        proxy = self.by_scheme.get(url.scheme)
        return None if proxy is None or any(_covers(one, url) for one in self._exempt) else proxy


def _parsed(scheme: str, text: str) -> URL:
    with suppress(ValueError):
        url = URL(text if "://" in text else f"http://{text}")
        if url.scheme in _SCHEMES and url.host:
            return url
    raise ConfigError([f"{scheme.upper()}_PROXY must be an http:// or https:// URL"])


def _covers(entry: str, url: URL) -> bool:
    """As in curl: a name covers the names under it, and a network its addresses."""
    host = (url.raw_host or "").lower().rstrip(".")
    if "/" in entry:
        with suppress(ValueError):
            return ip_address(host) in ip_network(entry, strict=False)
    name = entry.removesuffix(f":{url.port}").lstrip("*.[").rstrip("].")
    return entry == "*" or host == name or host.endswith(f".{name}")
