"""Puts together the parts that serve one route, and stops them again."""

import asyncio
from contextlib import suppress
from functools import partial

from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.credentials import with_credentials
from a2a_bridge.agent.draining import track_live_tasks
from a2a_bridge.agent.instances import Instances
from a2a_bridge.agent.scheme_transport import SchemeTransport
from a2a_bridge.agent.tokens import TokenSource
from a2a_bridge.agent.via import new_via_entry
from a2a_bridge.app.issuers import Issuers
from a2a_bridge.callers.proxies import TrustedProxies
from a2a_bridge.callers.schemes import needs_caller_credentials
from a2a_bridge.config import Config, RouteConfig
from a2a_bridge.config.lending import exposed_listener
from a2a_bridge.guarantees.dispatch import Guarantees
from a2a_bridge.guarantees.emulated_push import EmulatedPush
from a2a_bridge.guarantees.push import PushConfigs
from a2a_bridge.guarantees.watches import Watches
from a2a_bridge.pipeline.cards import Cards
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol.cards.signing import CardSigner
from a2a_bridge.store import Places, RouteIndex, Storage
from a2a_bridge.telemetry.stats import Stats
from a2a_bridge.webhooks.guard import Guard
from a2a_bridge.webhooks.registrations import Registrations
from a2a_bridge.webhooks.relay import Relay
from a2a_bridge.webhooks.urls import RelayUrls

_POLL_SECONDS = 0.05
_LAST_ANSWER_SECONDS = 1  # The calls that a stop cuts short have this long to say so.


class RunningRoute:
    def __init__(
        self,
        config: Config,
        settings: RouteConfig,
        storage: Storage,
        stats: Stats,
        signer: CardSigner | None,
        issuers: Issuers,
    ) -> None:
        via, own_stats, guard = new_via_entry(), stats.routes[settings.name], Guard(config.push)
        new_agent = partial(_new_agent, via=via, tokens=issuers.token_source(settings))
        instances, self._live_task_tracker = None, None
        if settings.instances:
            instances = Instances(
                settings, Places(storage.index, storage.keys, settings), new_agent
            )
            self._live_task_tracker = asyncio.create_task(track_live_tasks(instances, settings))
        agent = instances or new_agent(settings)
        registrations = Registrations(storage.encrypted, storage.keys, settings.name)
        self.relay_urls = RelayUrls(config, settings)
        index = RouteIndex(storage.index, storage.keys, settings)
        self.relay = Relay(settings, agent, registrations, guard, stats.record_delivery, index)
        push = PushConfigs(registrations, self.relay_urls, guard.check_new_webhook)
        emulated_push, self.watches = None, None
        if "push" in settings.emulate:
            outbox = self.relay.outbox
            self.watches = Watches(settings, config.retention, registrations, agent, outbox)
            emulated_push = EmulatedPush(self.watches, registrations, guard.check_new_webhook)
        self.route = Route(
            settings=settings,
            via=via,
            proxies=TrustedProxies(config),
            keys=storage.keys,
            agent=agent,
            guarantees=Guarantees(settings, storage, index, push, instances, emulated_push),
            cards=Cards(config, settings, agent, signer),
            stats=own_stats,
            recorder=stats.recorder,
            authenticator=issuers.authenticator(settings),
            requires_named_caller=exposed_listener(config, settings) is not None,
        )

    async def until_idle(self, seconds: float | None = None) -> None:
        """Waits for the calls under way, or until the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                # Polling spares each call the cost of an Event.
                while self.route.exchanges or self._background():  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_SECONDS)

    async def drain(self) -> None:
        await self.until_idle(self.route.settings.timeouts.drain)
        for exchange in list(self.route.exchanges):
            exchange.abort()
        await self.until_idle(_LAST_ANSWER_SECONDS / 2)  # A 0.1 caller's send stores its outcome.
        for task in self._background():
            task.cancel()
        await self.until_idle(_LAST_ANSWER_SECONDS)
        await self.relay.drain()

    async def close(self) -> None:
        if self._live_task_tracker:
            self._live_task_tracker.cancel()
        for task in self._background():
            task.cancel()
        if self.watches:
            await self.watches.close()
        await self.relay.close()
        await self.route.agent.close()

    def _background(self) -> list[asyncio.Task[object]]:
        return [*self.route.guarantees.aliases.pending_sends]


def _new_agent(settings: RouteConfig, via: str, tokens: TokenSource | None) -> Agent:
    def card_wants_more() -> bool:
        return needs_caller_credentials(agent.main.card if agent.main else None, settings)

    transport = with_credentials(SchemeTransport(settings, via), settings, tokens, card_wants_more)
    agent: Agent = Agent(settings, transport)
    return agent
