"""Keeps what discovery found, and looks again when that is old or the agent refuses it."""

import asyncio
import time
from contextlib import suppress
from contextvars import Context
from dataclasses import replace

import structlog

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.discovery.candidates import candidates, needs_grpc
from a2a_bridge.agent.discovery.interfaces import Interfaces
from a2a_bridge.agent.discovery.probes import probe_missing_task
from a2a_bridge.agent.discovery.search import Discovery, NoCard, no_agent
from a2a_bridge.agent.transport import Transport
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.bindings import Binding
from a2a_bridge.protocol.cards import Card
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import SENDS, Call, Json
from a2a_bridge.protocol.registry import JSONRPC

log = structlog.get_logger()

CARD_SECONDS = 60
REDISCOVERY_SECONDS = 5  # Callers can set off a new search no more often than this.
_TRANSIENT_REFUSALS = (errors.RATE_LIMITED, errors.CREDENTIALS_REFUSED)


class Agent:
    def __init__(self, route: RouteConfig, transport: Transport) -> None:
        self.main: AgentClient | None = None  # It serves callers whom no other suits better.
        self.schemes: dict[str, Json] = {}  # They say where callers put their credentials.
        self.card_changed_at = time.time()
        self._route = route
        self._transport = transport
        self._discovery = Discovery(transport, route)
        self._interfaces: Interfaces | None = None
        self._card: Card | None = None
        self._card_problem = ""
        self._is_card_private = False  # The agent shows it only to callers with credentials.
        self._private_card: Card | None = None  # The latest such copy names the endpoint.
        self._stale_at = 0.0
        self._next_rediscovery = 0.0
        self._search: asyncio.Task[Interfaces] | None = None

    async def close(self) -> None:
        if self._search:
            self._search.cancel()
        await self._transport.close()

    async def client_for(self, binding: Binding | None, caller_call: Call | None) -> AgentClient:
        """The interface that suits a caller of `binding`, or else the main one.

        Only the first call waits for discovery. Later ones refresh it in the background.
        """
        interfaces, now = self._interfaces, time.monotonic()
        if interfaces is None:
            interfaces = await asyncio.shield(self._searching())
        elif now > self._stale_at:
            self._searching()
        if caller_call and not interfaces.main.is_settled:
            interfaces = await self._confirm_with(caller_call, interfaces)
        if binding is None or not interfaces.main.is_settled:
            return interfaces.main
        if (choice := interfaces.chosen.get(binding)) and now < choice.expires:
            return choice.client
        return await interfaces.find_for(binding, caller_call)

    async def rediscover(
        self, refused: AgentClient, binding: Binding, caller_call: Call, error: A2AError
    ) -> AgentClient | None:
        """Looks again after a refusal. Returns the client to use now, if that is another."""
        # A tenant of the caller's own choice may be all that the agent refused.
        has_own_tenant = caller_call.tenant not in ("", refused.tenant)
        is_unknown_send = caller_call.operation in SENDS and error.kind is errors.METHOD_NOT_FOUND
        if lacks_send := is_unknown_send and not has_own_tenant:
            self._discovery.binding_lacking_send = refused.binding
        assert self._interfaces
        interfaces = await self._search_again(caller_call, self._interfaces)
        found = await interfaces.find_for(binding, caller_call)
        if lacks_send and _interface_key(found) == _interface_key(refused):
            interfaces.give_up(found)
            found = interfaces.main
        would_lose_tenant = has_own_tenant and not found.traits.has_tenants
        return (
            None if would_lose_tenant or _interface_key(found) == _interface_key(refused) else found
        )

    async def card(self, caller_call: Call) -> tuple[Card, bool]:
        """The card, and whether it is for this caller only. A public one outlives the agent."""
        is_missing = self._card is None and not self._is_card_private
        if is_missing or time.monotonic() > self._stale_at:
            try:
                await asyncio.shield(self._searching())
            except A2AError:
                if self._card is None:
                    raise
        if self._is_card_private:
            return await self._card_shown_to(caller_call), True
        if self._card is None:
            raise _no_card_error(self._card_problem)
        return self._card, False

    async def check_health(self) -> None:
        """Raises unless the agent answers now."""
        interfaces = await asyncio.shield(self._searching())
        if self._transport.failure:
            raise self._transport.failure
        # A proxy may answer with no agent behind it, and gRPC is apart from the card's server.
        if self._card_problem or interfaces.main.binding.is_grpc:
            error = await probe_missing_task(interfaces.main, None)
            if error and error.kind in errors.GATEWAY_ERRORS and not error.from_agent:
                raise error

    def speaks(self) -> list[tuple[str, str]]:
        """The versions and bindings in which a caller could do without the bridge."""
        if not self._interfaces:
            return []
        found = {one.client.binding for one in self._interfaces.chosen.values()}
        spoken = {(binding.version, binding.name) for binding in found}
        versions = {binding.version for binding in found}
        # A card is believed about bindings, but not about versions.
        for one in self._card.interfaces if self._card else ():
            if (version := one.version or self._interfaces.main.binding.version) in versions:
                spoken.add((version, one.binding))
        return sorted(spoken, reverse=True)

    async def _confirm_with(self, caller_call: Call, interfaces: Interfaces) -> Interfaces:
        """An agent that refuses anonymous probes may answer those with a caller's credentials."""
        if self._is_card_private and self._private_card is None:
            with suppress(A2AError):
                await self._card_shown_to(caller_call)
        has_credentials = caller_call.identity or self._private_card
        return await self._search_again(caller_call, interfaces) if has_credentials else interfaces

    async def _card_shown_to(self, caller_call: Call) -> Card:
        try:
            _, card = await self._discovery.card(caller_call)
        except NoCard as reason:
            raise reason.refusal or _no_card_error(str(reason)) from None
        if self._private_card is None:
            self._next_rediscovery, self.schemes = 0, card.schemes
        # A tenant in it may be this caller's own.
        interfaces = [one._replace(tenant="") for one in card.interfaces]
        self._private_card = replace(card, interfaces=interfaces)
        return card

    async def _search_again(self, caller_call: Call, known: Interfaces) -> Interfaces:
        if self._search:
            await asyncio.wait([self._search])
        is_due = time.monotonic() > self._next_rediscovery
        if self._interfaces is known and (self._search or is_due):
            if not self._search:
                self._next_rediscovery = time.monotonic() + REDISCOVERY_SECONDS
            await asyncio.wait([self._searching(caller_call)])
        return self._interfaces or known

    def _searching(self, caller_call: Call | None = None) -> asyncio.Task[Interfaces]:
        """One search runs at a time, and outlives any caller who waits for it."""
        if self._search is None:
            self._search = asyncio.create_task(self._discover(caller_call), context=Context())
            self._search.add_done_callback(self._search_ended)
        return self._search

    def _search_ended(self, search: asyncio.Task[Interfaces]) -> None:
        self._search = None
        failed = search.cancelled() or search.exception() or self._card is None
        self._stale_at = time.monotonic() + (REDISCOVERY_SECONDS if failed else CARD_SECONDS)

    async def _discover(self, caller_call: Call | None) -> Interfaces:
        known, before = self._interfaces, self._card
        await self._fetch_card()
        if self._card != before:
            self.card_changed_at = time.time()
            self.schemes = self._card.schemes if self._card else self.schemes
            self._warn_of_oauth()
        elif known and caller_call is None:
            return known
        main = await self._find_main(caller_call)
        if known and known.main.is_settled and not main.is_settled and self._card == before:
            return known  # A probe that proves nothing does not undo one that did.
        if known is None or _interface_key(main) != _interface_key(known.main):
            found = {"version": main.binding.version, "binding": main.binding.name}
            log.info("agent found", route=self._route.name, confirmed=main.is_settled, **found)
        interfaces = Interfaces(self._discovery, self._route, main)
        for binding in JSONRPC.values() if main.is_settled else ():
            await interfaces.find_for(binding, caller_call)
        self.main, self._interfaces = main, interfaces
        return interfaces

    async def _find_main(self, caller_call: Call | None) -> AgentClient:
        main = await self._discovery.find_main(self._card or self._private_card, caller_call)
        if main is None and self._is_card_private:  # A caller's copy will name the endpoint.
            return self._discovery.client_to(candidates(self._route, None)[0], None)
        if main is None:
            raise no_agent()
        main.card = self._card  # What one caller was shown decides nothing for the others.
        return main

    async def _fetch_card(self) -> None:
        timeout = self._route.timeouts.connect if self._discovery.is_pinned else None
        try:
            async with asyncio.timeout(timeout):
                _, card = await self._discovery.card()
        except TimeoutError:
            self._card_problem = "it does not answer"
        except NoCard as reason:
            self._card_problem = str(reason)
            # While the agent is only busy, or refuses the bridge, the card that it showed stays.
            if reason.refusal and not (self._card and reason.refusal.kind in _TRANSIENT_REFUSALS):
                self._card, self._is_card_private = None, True
        except A2AError as error:
            self._card_problem = error.message
            # A gRPC server takes a request for the card for a broken connection.
            if not (self._discovery.is_pinned or needs_grpc(self._route, None)):
                raise
        else:
            self._card = self._card if card == self._card else card
            self._is_card_private, self._private_card, self._card_problem = False, None, ""

    def _warn_of_oauth(self) -> None:
        kinds = {scheme["type"] for scheme in self._card.schemes.values()} if self._card else set()
        if kinds & {"oauth2", "openIdConnect"} and not self._route.verifies_callers:
            log.warning(
                "the agent takes OAuth tokens and the route has neither auth.jwt nor "
                "caller_header, so the bridge cannot list a caller's tasks",
                route=self._route.name,
            )


def _no_card_error(reason: str) -> A2AError:
    return errors.AGENT_FAILED(f"The agent has no card: {reason}")


def _interface_key(client: AgentClient) -> tuple[object, ...]:
    return client.endpoint, client.binding, client.tenant
