"""The interface of an agent that suits a caller: in its own version, and in its own binding."""

import asyncio
import math
import time
from dataclasses import replace
from typing import NamedTuple

from a2a_bridge.agent.candidates import Candidate, claimed_candidates
from a2a_bridge.agent.discovery import Discovery
from a2a_bridge.agent.link import Link
from a2a_bridge.agent.probes import Evidence, refuses_unknown_methods
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol.bindings import JSONRPC, Binding, JsonRpc
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call

_RETRY_SECONDS = 5


class _Choice(NamedTuple):
    link: Link
    expires: float = math.inf


class Interfaces:
    """Where the agent has none, its `main` one serves."""

    def __init__(self, discovery: Discovery, route: RouteConfig, main: Link) -> None:
        self.main = main
        self._discovery = discovery
        self._route = route
        self._chosen: dict[Binding, _Choice] = {main.binding: _Choice(main)}
        self._choosing = asyncio.Lock()

    def known_for(self, binding: Binding) -> Link | None:
        choice = self._chosen.get(binding)
        return choice.link if choice and time.monotonic() < choice.expires else None

    async def find_for(self, binding: Binding, caller: Call | None) -> Link:
        async with self._choosing:
            if self.known_for(binding) is None:
                try:
                    async with asyncio.timeout(self._route.timeouts.connect):
                        self._chosen[binding] = await self._choose(binding, caller)
                except (A2AError, TimeoutError):
                    self._chosen[binding] = _for_now(self.main)
            return self._chosen[binding].link

    def give_up(self, link: Link) -> None:
        """For an interface that answers reads, but does not know the method for a message."""
        for binding, choice in self._chosen.items():
            if choice.link is link:
                self._chosen[binding] = _Choice(self.main)

    async def _choose(self, binding: Binding, caller: Call | None) -> _Choice:
        main, fallback = self.main, _Choice(self.main)
        for candidate, is_claimed in self._candidates(binding):
            link, credentials = self._link_to(candidate), None
            evidence = await self._discovery.probe(link, None)
            if evidence is Evidence.DENIED and caller:
                evidence = await self._discovery.probe(link, credentials := caller)
            if evidence in (Evidence.DENIED, Evidence.BUSY):
                return _for_now(link if is_claimed else main)
            if evidence < (Evidence.ANSWERED if is_claimed else Evidence.CONFIRMED):
                continue
            link.is_conformant = is_claimed or await refuses_unknown_methods(link, credentials)
            await self._discovery.settle_file_encoding(link, credentials)
            if link.binding is binding or isinstance(link.binding, JsonRpc):
                return _Choice(link)
            if main.binding.version != binding.version:
                fallback = _Choice(link)  # JSON-RPC would carry more, if it is still to come.
        return fallback

    def _candidates(self, binding: Binding) -> list[tuple[Candidate, bool]]:
        """Each with whether the card claims it. Most frameworks answer 0.3 and do not say so."""
        main, version = self.main, binding.version
        # A read cannot tell 0.1 from 0.3.
        is_ambiguous = version == "0.1" or (version, main.binding.version) == ("0.3", "0.1")
        if is_ambiguous or self._discovery.is_pinned:
            return []
        claimed = [
            one
            for one in claimed_candidates(self._route, main.card)
            if one.binding.version == version
            and (main.binding.version != version or one.binding.name == binding.name)
            and (one.binding.version, one.binding.name) != (main.binding.version, main.binding.name)
        ]
        claimed.sort(key=lambda one: one.binding.name != binding.name)
        found = dict.fromkeys(claimed, True)
        may_differ = self._route.agent.version == "auto" and main.binding.version != version
        if may_differ and isinstance(main.binding, JsonRpc):
            found.setdefault(Candidate(main.endpoint, JSONRPC[version], ""), False)
        return list(found.items())

    def _link_to(self, candidate: Candidate) -> Link:
        link = self._discovery.link_to(candidate, self.main.card)
        link.confirmed, link.schemes = True, self.main.schemes
        # The Python SDK posts 1.0 notifications even to webhooks that were registered in 0.3.
        if self.main.binding.version > link.binding.version:
            link.traits = replace(link.traits, webhook_dialect=self.main.traits.webhook_dialect)
        return link


def _for_now(link: Link) -> _Choice:
    return _Choice(link, time.monotonic() + _RETRY_SECONDS)
