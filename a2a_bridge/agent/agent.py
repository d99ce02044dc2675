"""Keeps what discovery found, and finds it again when it grows old or doubtful."""

import asyncio
import time

import structlog

from a2a_bridge.agent.discovery import Discovery, NoCard
from a2a_bridge.agent.link import Link
from a2a_bridge.agent.upstream import Upstream
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.cards import Card
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call, Operation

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

    async def card(self) -> Card:
        """The last card known, while the agent is down."""
        if self._card is None or time.monotonic() > self._stale_at:
            try:
                await asyncio.shield(self._searching())
            except A2AError:
                if self._card is None:
                    raise
        if self._card is None:
            raise errors.AGENT_FAILED(f"The agent has no card: {self._no_card}")
        return self._card

    async def check_up(self) -> None:
        """Raises unless the agent answers now."""
        await asyncio.shield(self._searching())
        if self.upstream.failure:
            raise self.upstream.failure

    async def doubt(self, link: Link, caller: Call, error: A2AError | None = None) -> Link:
        """Looks again, with the caller's credentials. Returns `link` itself if nothing changed."""
        if caller.operation is Operation.SEND and error and error.kind is errors.METHOD_NOT_FOUND:
            self.discovery.cannot_send = link.binding
        if self.known is link and (self._search or time.monotonic() > self._next_doubt):
            if not self._search:
                self._next_doubt = time.monotonic() + DOUBT_SECONDS
            await asyncio.wait([self._searching(caller)])
        found = self.known or link
        return link if _address(found) == _address(link) else found

    def _searching(self, caller: Call | None = None) -> asyncio.Task[Link]:
        """One search at a time, which outlives any caller who waits for it."""
        if self._search is None:
            self._search = asyncio.create_task(self._discover(caller))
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
        link = await self.discovery.link(self._card, caller)
        if self.known and self.known.confirmed and not link.confirmed and self._card == before:
            return self.known  # a probe that proves nothing does not undo one that did
        if self.known is None or _address(link) != _address(self.known):
            found = {"version": link.binding.version, "binding": link.binding.name}
            log.info("agent found", route=self._route.name, confirmed=link.confirmed, **found)
        self.known = link
        return link

    async def _fetch_card(self) -> None:
        patience = self._route.timeouts.connect if self.discovery.is_pinned else None
        try:
            async with asyncio.timeout(patience):
                _, card = await self.discovery.card()
        except (NoCard, TimeoutError) as reason:
            self._no_card = str(reason) or "it does not answer"
        except A2AError as error:
            self._no_card = error.message
            if not self.discovery.is_pinned:
                raise
        else:
            self._card = self._card if card == self._card else card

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
