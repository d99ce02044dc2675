"""The way in for one route's calls: the card is checked, and a 0.1 caller's task id resolved."""

from collections.abc import Awaitable
from typing import Any

from a2a_bridge.agent import Link
from a2a_bridge.config import RouteConfig
from a2a_bridge.guarantees.aliases import Aliases
from a2a_bridge.guarantees.capabilities import check_capabilities
from a2a_bridge.guarantees.dispatch import Dispatcher
from a2a_bridge.guarantees.push import PushConfigs
from a2a_bridge.protocol.hub import Batches, Call
from a2a_bridge.store import State
from a2a_bridge.webhooks import Guard, Registry, RelayUrls


class Keeper:
    def __init__(
        self, route: RouteConfig, state: State, registry: Registry, urls: RelayUrls, guard: Guard
    ) -> None:
        self.push = PushConfigs(registry, urls, guard)
        self._dispatcher = dispatcher = Dispatcher(route, state, self.push)
        self.aliases = Aliases(route, state.vault, dispatcher.answer, dispatcher.stream)
        self.note = dispatcher.note

    def answer(self, call: Call, agent: Link) -> Awaitable[Any]:
        """The hub result of a call that has one reply."""
        return self._handler(call, agent).answer(call, agent)

    def stream(self, call: Call, agent: Link) -> Batches:
        return self._handler(call, agent).stream(call, agent)

    def _handler(self, call: Call, agent: Link) -> Aliases | Dispatcher:
        if call.traits.checks_capabilities and not agent.traits.checks_capabilities and agent.card:
            check_capabilities(call, agent.card)
        needs_alias = call.traits.callers_name_tasks and not agent.traits.callers_name_tasks
        return self.aliases if needs_alias else self._dispatcher
