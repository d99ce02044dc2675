"""Posts to callers' webhooks."""

import asyncio

import aiohttp
from yarl import URL

from a2a_bridge.agent.http.failures import MAX_HEADER_BYTES
from a2a_bridge.agent.http.proxies import OutboundProxies
from a2a_bridge.config import Timeouts
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Json
from a2a_bridge.telemetry.deliveries import Outcome
from a2a_bridge.webhooks.guard import Forbidden, Guard

_TOKEN_HEADER = "X-A2A-Notification-Token"
_FORBIDDEN = "its address is not in push.allow_hosts"


class WebhookSender:
    def __init__(self, guard: Guard, timeouts: Timeouts) -> None:
        self.guard = guard
        self._timeouts = timeouts
        self._proxies = OutboundProxies()
        self._direct = _session(
            aiohttp.TCPConnector(limit=0, resolver=guard, use_dns_cache=False, keepalive_timeout=4),
            timeouts,
        )
        # This one dials only the operator's proxy, which the guard would refuse as private.
        self._proxied = _session(aiohttp.TCPConnector(limit=0, force_close=True), timeouts)

    async def close(self) -> None:
        await self._direct.close()
        await self._proxied.close()
        await self.guard.close()

    async def post(self, config: Json, body: bytes, headers: dict[str, str]) -> tuple[Outcome, str]:
        """Makes one try. The cause that it returns quotes neither the URL nor the answer."""
        headers = headers | _credentials(config)
        try:
            url = self.guard.check(config)  # The allowed hosts may have changed since registration.
            url = url.with_user(None) if "Authorization" in headers else url
            async with await self._send(url, headers, body) as response:
                status = response.status
        except (Malformed, Forbidden):
            return "forbidden", _FORBIDDEN
        except (aiohttp.ClientError, OSError, ValueError) as error:
            if isinstance(error.__cause__, Forbidden):
                return "forbidden", _FORBIDDEN
            return "failed" if _is_transient(error) else "rejected", type(error).__name__
        if status < 300:
            return "delivered", ""
        return "failed" if status >= 500 or status in (408, 429) else "rejected", f"HTTP {status}"

    async def _send(self, url: URL, headers: dict[str, str], body: bytes) -> aiohttp.ClientResponse:
        if (proxy := self._proxies.choose(url)) is None:
            return await self._direct.post(url, data=body, headers=headers, allow_redirects=False)
        async with asyncio.timeout(self._timeouts.connect):
            pinned = await self.guard.pinned(url)
        return await self._proxied.post(
            pinned,
            data=body,
            headers=headers | {"Host": url.host_port_subcomponent or ""},
            allow_redirects=False,
            proxy=proxy,
            server_hostname=url.raw_host if url.scheme == "https" else None,
        )


def _session(connector: aiohttp.TCPConnector, timeouts: Timeouts) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        timeout=aiohttp.ClientTimeout(total=timeouts.request, connect=timeouts.connect),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        max_field_size=MAX_HEADER_BYTES,
    )


def _is_transient(error: Exception) -> bool:
    """A bad certificate is a ValueError too, but unlike a bad URL it can be mended."""
    return isinstance(error, OSError) or not isinstance(error, ValueError)


def _credentials(config: Json) -> dict[str, str]:
    headers = {_TOKEN_HEADER: config["token"]} if config.get("token") else {}
    authentication = config.get("authentication", {})
    if credentials := authentication.get("credentials"):
        headers["Authorization"] = f"{authentication.get('scheme', '')} {credentials}".strip()
    return headers
