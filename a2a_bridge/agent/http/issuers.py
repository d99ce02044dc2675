"""HTTP to the issuers of keys and tokens."""

from collections.abc import Mapping
from contextlib import suppress

import aiohttp

from a2a_bridge.agent.http.failures import CONNECTION_ERRORS, MAX_HEADER_BYTES
from a2a_bridge.agent.http.proxies import OutboundProxies
from a2a_bridge.agent.issuers import IssuerFailed, IssuerReply, without_query
from a2a_bridge.config import exact_url
from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.errors import Malformed

_SECONDS = 5
_MAX_BYTES = 2**20


class HttpIssuerClient:
    def __init__(self) -> None:
        self._proxies = OutboundProxies()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True),  # Requests are minutes apart.
            timeout=aiohttp.ClientTimeout(total=_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Accept": "application/json", "User-Agent": "a2a-bridge"},
            max_field_size=MAX_HEADER_BYTES,
        )

    async def close(self) -> None:
        await self._session.close()

    async def get(self, url: str) -> IssuerReply:
        return await self._request("GET", url, None, None)

    async def post(
        self, url: str, form: Mapping[str, str], headers: Mapping[str, str]
    ) -> IssuerReply:
        return await self._request("POST", url, form, headers)

    async def _request(
        self, verb: str, url: str, form: Mapping[str, str] | None, headers: Mapping[str, str] | None
    ) -> IssuerReply:
        body = bytearray()
        try:
            target = exact_url(url)
            # A redirect could take the client's secret elsewhere, or fetch keys without TLS.
            async with self._session.request(
                verb,
                target,
                data=form,
                headers=headers,
                allow_redirects=False,
                proxy=self._proxies.choose(target),
            ) as response:
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > _MAX_BYTES:
                        raise IssuerFailed(f"{without_query(url)} answers with more than 1 MiB")
        except (*CONNECTION_ERRORS, ValueError) as error:
            raise IssuerFailed(f"{without_query(url)} {_describe(error)}") from None
        with suppress(Malformed):
            if type(content := jsontext.loads(bytes(body))) is dict:
                return IssuerReply(response.status, content)
        return IssuerReply(response.status, {})


def _describe(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return f"does not answer within {_SECONDS} s"
    if isinstance(error, aiohttp.ClientConnectorError):
        return f"cannot be reached: {error.os_error}"
    return f"cannot be read: {type(error).__name__}"
