"""One configured route, with all the parts that serve it."""

import asyncio
from typing import Protocol

from a2a_bridge.agent import Agent
from a2a_bridge.agent.buffers import BUFFERS
from a2a_bridge.config import Config, RouteConfig
from a2a_bridge.guarantees import Keeper
from a2a_bridge.protocol.bindings.negotiation import Negotiator
from a2a_bridge.protocol.cards.signing import CardSigner
from a2a_bridge.server.call_log import CallLog
from a2a_bridge.server.cards import Cards
from a2a_bridge.server.outlet import Outlet
from a2a_bridge.server.proxies import Proxies
from a2a_bridge.server.stats import RouteStats
from a2a_bridge.store import State
from a2a_bridge.webhooks import Courier, Guard, Registry, Relay, RelayUrls

_POLL_SECONDS = 0.05
# How long the calls that are cut short have to say so.
_FAREWELL_SECONDS = 1


class Cuttable(Protocol):
    def cut(self) -> None: ...


class Route:
    def __init__(
        self,
        whole: Config,
        settings: RouteConfig,
        state: State,
        stats: RouteStats,
        proxies: Proxies,
        outlet: Outlet,
        signer: CardSigner | None,
    ) -> None:
        BUFFERS.limit = whole.limits.buffered_bytes
        self.settings = settings
        self.name = settings.name
        self.prefix = settings.prefix
        self.stats = stats
        self.call_log = CallLog(self.name)
        self.proxies = proxies
        self.outlet = outlet
        self.keys = state.keys
        self.calls: set[Cuttable] = set()
        self.negotiator = Negotiator(settings.versions, settings.rest_base64)
        self.agent = Agent(settings)
        self.cards = Cards(settings, self.agent, signer, is_public=whole.public_url is not None)
        self.registry = Registry(state.vault, state.keys, self.name)
        self.relay_urls = RelayUrls(whole, settings)
        self._courier = Courier(Guard(whole.push), settings.timeouts)
        self.relay = Relay(self.name, self.agent, self.registry, self._courier, stats.webhooks)
        self.keeper = Keeper(settings, state, self.registry, self.relay_urls, self._courier.guard)

    async def until_idle(self, seconds: float | None = None) -> None:
        """Waits for the calls and deliveries under way, or until the time is up."""
        try:
            async with asyncio.timeout(seconds):
                while self.calls or self._background():  # noqa: ASYNC110 - spares each call an Event
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            return

    async def drain(self) -> None:
        await self.until_idle(self.settings.timeouts.drain)
        for call in list(self.calls):
            call.cut()
        await self.until_idle(_FAREWELL_SECONDS / 2)  # A 0.1 caller's send stores its outcome.
        for task in self._background():
            task.cancel()
        await self.until_idle(_FAREWELL_SECONDS)

    async def close(self) -> None:
        self.call_log.flush()
        for task in self._background():
            task.cancel()
        await self.agent.close()
        await self._courier.close()

    def _background(self) -> list[asyncio.Task[object]]:
        return [*self.relay.deliveries, *self.keeper.aliases.openings]
