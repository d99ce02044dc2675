"""Keeps what discovery found, and finds it again when it grows old or doubtful."""

import asyncio
import time
from contextlib import suppress
from contextvars import Context
from dataclasses import replace

import structlog

from a2a_bridge.agent.candidates import candidates
from a2a_bridge.agent.discovery import Discovery, NoCard, no_agent
from a2a_bridge.agent.interfaces import Interfaces
from a2a_bridge.agent.link import Link
from a2a_bridge.agent.upstream import Upstream
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.bindings import JSONRPC, Binding
from a2a_bridge.protocol.cards import Card
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import SENDS, Call

log = structlog.get_logger()

CARD_SECONDS = 60
DOUBT_SECONDS = 5


class Agent:
    def __init__(self, route: RouteConfig) -> None:
        self.known: Link | None = None
        self.card_changed_at = time.time()
        self.upstream = Upstream(route)
        self.discovery = Discovery(self.upstream, route)
        self._route = route
        self._card: Card | None = None
        self._no_card = ""
        self._is_card_private = False  # the agent shows it only to callers with credentials
        self._private_card: Card | None = None  # the latest one, to find the endpoint by
        self._interfaces: Interfaces | None = None
        self._stale_at = 0.0
        self._next_doubt = 0.0
        self._search: asyncio.Task[Link] | None = None

    async def close(self) -> None:
        if self._search:
            self._search.cancel()
        await self.upstream.close()

    async def link(self) -> Link:
        """Only the first call waits for discovery. Later ones refresh it in the background."""
        if self.known is None:
            return await asyncio.shield(self._searching())
        if time.monotonic() > self._stale_at:
            self._searching()
        return self.known

    def known_interface(self, link: Link, binding: Binding) -> Link | None:
        """The link for callers of `binding`, if that takes no probe."""
        return self._interfaces_of(link).known_for(binding) if link.confirmed else None

    async def interface(self, link: Link, binding: Binding, caller: Call) -> Link:
        if not link.confirmed and self._is_card_private and self._private_card is None:
            with suppress(A2AError):
                await self._card_shown_to(caller)
        if not link.confirmed and (caller.identity or self._private_card):
            await self._look_again(link, caller)
            link = self.known or link
        if not link.confirmed:
            return link
        return await self._interfaces_of(link).find_for(binding, caller)

    def _interfaces_of(self, link: Link) -> Interfaces:
        if self._interfaces is None or self._interfaces.main is not link:
            self._interfaces = Interfaces(self.discovery, self._route, link)
        return self._interfaces

    async def card(self, caller: Call) -> tuple[Card, bool]:
        """The card, and whether it is for this caller only. A public one outlives the agent."""
        is_missing = self._card is None and not self._is_card_private
        if is_missing or time.monotonic() > self._stale_at:
            try:
                await asyncio.shield(self._searching())
            except A2AError:
                if self._card is None:
                    raise
        if self._is_card_private:
            return await self._card_shown_to(caller), True
        if self._card is None:
            raise errors.AGENT_FAILED(f"The agent has no card: {self._no_card}")
        return self._card, False

    async def _card_shown_to(self, caller: Call) -> Card:
        try:
            _, card = await self.discovery.card(caller)
        except NoCard as reason:
            raise reason.refusal or errors.AGENT_FAILED(
                f"The agent has no card: {reason}"
            ) from None
        if self._private_card is None:
            self._next_doubt = 0
        # A tenant in it may be this caller's own.
        interfaces = [one._replace(tenant="") for one in card.interfaces]
        self._private_card = replace(card, interfaces=interfaces)
        return card

    async def check_up(self) -> None:
        """Raises unless the agent answers now."""
        await asyncio.shield(self._searching())
        if self.upstream.failure:
            raise self.upstream.failure

    async def doubt(self, link: Link, binding: Binding, caller: Call, error: A2AError) -> Link:
        """Looks again after a refusal. Returns `link` itself if nothing changed."""
        main = self.known or link
        # A tenant of the caller's own choice may be all that the agent refused.
        is_own_tenant = caller.tenant not in ("", link.tenant)
        cannot_send = caller.operation in SENDS and error.kind is errors.METHOD_NOT_FOUND
        if cannot_send and not is_own_tenant:
            self.discovery.cannot_send = link.binding
        await self._look_again(main, caller)
        interfaces = self._interfaces_of(self.known or main)
        found = await interfaces.find_for(binding, caller)
        if cannot_send and not is_own_tenant and _address(found) == _address(link):
            interfaces.give_up(found)
            found = interfaces.main
        would_lose_tenant = is_own_tenant and found.binding.version != "1.0"
        return link if would_lose_tenant or _address(found) == _address(link) else found

    async def _look_again(self, link: Link, caller: Call) -> None:
        if self._search:
            await asyncio.wait([self._search])
        if self.known is link and (self._search or time.monotonic() > self._next_doubt):
            if not self._search:
                self._next_doubt = time.monotonic() + DOUBT_SECONDS
            await asyncio.wait([self._searching(caller)])

    def _searching(self, caller: Call | None = None) -> asyncio.Task[Link]:
        """One search at a time, which outlives any caller who waits for it."""
        if self._search is None:
            self._search = asyncio.create_task(self._discover(caller), context=Context())
            self._search.add_done_callback(self._searched)
        return self._search

    def _searched(self, search: asyncio.Task[Link]) -> None:
        self._search = None
        failed = search.cancelled() or search.exception() or self._card is None
        self._stale_at = time.monotonic() + (DOUBT_SECONDS if failed else CARD_SECONDS)

    async def _discover(self, caller: Call | None) -> Link:
        before = self._card
        await self._fetch_card()
        if self._card != before:
            self.card_changed_at = time.time()
            self._warn_of_oauth()
        elif self.known and caller is None:
            return self.known
        link = await self._find_link(caller)
        if self.known and self.known.confirmed and not link.confirmed and self._card == before:
            return self.known  # a probe that proves nothing does not undo one that did
        if self.known is None or _address(link) != _address(self.known):
            found = {"version": link.binding.version, "binding": link.binding.name}
            log.info("agent found", route=self._route.name, confirmed=link.confirmed, **found)
        interfaces = Interfaces(self.discovery, self._route, link)
        for binding in JSONRPC.values() if link.confirmed else ():
            await interfaces.find_for(binding, caller)
        self.known, self._interfaces = link, interfaces
        return link

    async def _find_link(self, caller: Call | None) -> Link:
        link = await self.discovery.link(self._card or self._private_card, caller)
        if link is None and self._is_card_private:  # A caller's copy will name the endpoint.
            return self.discovery.link_to(candidates(self._route, None)[0], None)
        if link is None:
            raise no_agent()
        link.card = self._card  # What one caller was shown decides nothing for the others.
        return link

    async def _fetch_card(self) -> None:
        patience = self._route.timeouts.connect if self.discovery.is_pinned else None
        try:
            async with asyncio.timeout(patience):
                _, card = await self.discovery.card()
        except TimeoutError:
            self._no_card = "it does not answer"
        except NoCard as reason:
            self._no_card = str(reason)
            # While the agent is only busy, the card that it showed to all stays good.
            if reason.refusal and not (self._card and reason.refusal.kind is errors.RATE_LIMITED):
                self._card, self._is_card_private = None, True
        except A2AError as error:
            self._no_card = error.message
            if not self.discovery.is_pinned:
                raise
        else:
            self._card = self._card if card == self._card else card
            self._is_card_private, self._private_card = False, None

    def _warn_of_oauth(self) -> None:
        kinds = {scheme["type"] for scheme in self._card.schemes.values()} if self._card else set()
        if kinds & {"oauth2", "openIdConnect"} and not self._route.caller_header:
            log.warning(
                "the agent takes OAuth tokens and the route has no caller_header, "
                "so to ListTasks a refreshed token is a new caller",
                route=self._route.name,
            )


def _address(link: Link) -> tuple[object, ...]:
    return link.endpoint, link.binding, link.tenant
