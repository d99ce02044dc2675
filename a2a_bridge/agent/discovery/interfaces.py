"""The interface of an agent that suits a caller: in its own version, and in its own binding."""

import asyncio
import math
import time
from typing import NamedTuple

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.discovery.candidates import Candidate, claimed_candidates
from a2a_bridge.agent.discovery.probes import ProbeResult, refuses_unknown_methods
from a2a_bridge.agent.discovery.search import Discovery
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol.bindings import Binding, JsonRpc
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call
from a2a_bridge.protocol.registry import JSONRPC, OLDEST, SHARES_METHOD_NAMES

_RETRY_SECONDS = 5


class Choice(NamedTuple):
    client: AgentClient
    expires: float = math.inf


class Interfaces:
    """Finds the agent's interface in a caller's version and binding. Else `main` serves."""

    def __init__(self, discovery: Discovery, route: RouteConfig, main: AgentClient) -> None:
        self.main = main
        self._discovery = discovery
        self._route = route
        self.chosen: dict[Binding, Choice] = {main.binding: Choice(main)}
        self._choosing = asyncio.Lock()

    async def find_for(self, binding: Binding, caller_call: Call | None) -> AgentClient:
        async with self._choosing:
            if binding not in self.chosen or self.chosen[binding].expires < time.monotonic():
                try:
                    async with asyncio.timeout(self._route.timeouts.connect):
                        self.chosen[binding] = await self._choose(binding, caller_call)
                except (A2AError, TimeoutError):
                    self.chosen[binding] = _temporary(self.main)
            return self.chosen[binding].client

    def give_up(self, client: AgentClient) -> None:
        """For an interface that answers reads, but does not know the method for a message."""
        for binding, choice in self.chosen.items():
            if choice.client is client:
                self.chosen[binding] = Choice(self.main)

    async def _choose(self, binding: Binding, caller_call: Call | None) -> Choice:
        main, fallback = self.main, Choice(self.main)
        for candidate, is_claimed in self._candidates(binding):
            client, credentials = self._client_to(candidate), None
            result = await self._discovery.probe(client, None)
            if result is ProbeResult.DENIED and caller_call:
                result = await self._discovery.probe(client, credentials := caller_call)
            if result in (ProbeResult.DENIED, ProbeResult.BUSY):
                return _temporary(client if is_claimed else main)
            if result < (
                ProbeResult.PLAUSIBLE_ANSWER if is_claimed else ProbeResult.EXPECTED_ANSWER
            ):
                continue
            speaks_version = is_claimed or await refuses_unknown_methods(client, credentials)
            client.learn(takes_only_method_names=not speaks_version)
            await self._discovery.settle_file_encoding(client, credentials)
            if client.binding.name in (binding.name, JsonRpc.name):
                return Choice(client)
            if main.binding.version != binding.version:
                fallback = Choice(client)  # A later JSON-RPC candidate would lose fewer fields.
        return fallback

    def _candidates(self, binding: Binding) -> list[tuple[Candidate, bool]]:
        """Each with whether the card claims it. Most frameworks answer 0.3 and do not say so."""
        main, version = self.main, binding.version
        is_ambiguous = version == OLDEST or SHARES_METHOD_NAMES.get(version) == main.binding.version
        if is_ambiguous or self._discovery.is_pinned:
            return []
        with_grpc = binding.is_grpc or main.binding.is_grpc
        claimed = [
            one
            for one in claimed_candidates(self._route, main.card, with_grpc=with_grpc)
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

    def _client_to(self, candidate: Candidate) -> AgentClient:
        client = self._discovery.client_to(candidate, self.main.card)
        client.is_settled = True
        # The Python SDK posts 1.0 notifications even to webhooks that were registered in 0.3.
        if self.main.binding.version > client.binding.version:
            client.learn(webhook_dialect=self.main.traits.webhook_dialect)
        return client


def _temporary(client: AgentClient) -> Choice:
    return Choice(client, time.monotonic() + _RETRY_SECONDS)
