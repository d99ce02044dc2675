"""What a route offers: what the agent's card says, and what `emulate` adds where that is less."""

from dataclasses import replace
from typing import Literal

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.cards import Card
from a2a_bridge.protocol.hub import PUSH_CALLS, SENDS, STREAMS, Call, Operation

Feature = Literal["streaming", "push"]

CAPABILITIES: dict[Feature, str] = {"streaming": "streaming", "push": "pushNotifications"}


def emulates(route: RouteConfig, agent: AgentClient, feature: Feature) -> bool:
    """Where there is no public card, the config is all that tells what the agent lacks."""
    return feature in route.emulate and not (agent.card and agent.card.can(CAPABILITIES[feature]))


def _offers(route: RouteConfig, card: Card, feature: Feature) -> bool:
    return card.can(CAPABILITIES[feature]) or feature in route.emulate


def with_emulated(card: Card, route: RouteConfig) -> Card:
    added = {CAPABILITIES[feature]: True for feature in route.emulate}
    return replace(card, fields=card.fields | {"capabilities": card.fields["capabilities"] | added})


def check_capabilities(call: Call, agent: AgentClient, route: RouteConfig) -> None:
    """Gives the errors that 1.0 promises where a call asks for more than the card offers."""
    card, operation = agent.card, call.operation
    if not (card and call.traits.checks_capabilities and not agent.traits.checks_capabilities):
        return
    if operation in STREAMS and not _offers(route, card, "streaming"):
        raise errors.UNSUPPORTED_OPERATION("This agent does not stream")
    if operation is Operation.EXTENDED_CARD and not card.can("extendedAgentCard"):
        raise errors.UNSUPPORTED_OPERATION("This agent has no extended card")
    configuration = call.params.get("configuration", ()) if operation in SENDS else ()
    has_webhook = "taskPushNotificationConfig" in configuration
    if (has_webhook or operation in PUSH_CALLS) and not _offers(route, card, "push"):
        raise errors.PUSH_NOT_SUPPORTED("This agent sends no push notifications")
    if operation in SENDS:
        for uri in card.required_extensions:
            if uri not in call.extensions:
                raise errors.EXTENSION_REQUIRED(f"This agent requires the extension {uri}")
