"""Discovery in full, for a person: every candidate is probed, and the card is held against them."""

from dataclasses import dataclass, field

from yarl import URL

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.discovery.candidates import candidates, grpc_candidates
from a2a_bridge.agent.discovery.probes import ProbeResult
from a2a_bridge.agent.discovery.search import Discovery, NoCard, no_agent
from a2a_bridge.agent.transport import Transport
from a2a_bridge.config import RouteConfig
from a2a_bridge.config.grpc import NEEDS_GRPC_EXTRA, has_grpc_extra
from a2a_bridge.protocol.bindings import GRPC, Rest
from a2a_bridge.protocol.cards import WELL_KNOWN, Card
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.registry import (
    DEFAULT_VERSION,
    JSONRPC,
    NEWEST,
    OLDEST,
    VERSION_0_3,
    bindings_named,
)

_WHY_UNCONFIRMED = {
    ProbeResult.DENIED: "The agent wants credentials, so only its card could be read",
    ProbeResult.BUSY: "The agent is too slow or too busy to answer a read",
}


@dataclass
class Diagnosis:
    card: Card | None = None
    card_url: str | None = None
    speaks: list[AgentClient] = field(default_factory=list)
    wants_credentials: bool = False
    problems: list[str] = field(default_factory=list)

    def failing_callers(self) -> dict[str, str]:
        """Each kind of caller that cannot use the agent directly, and why."""
        if not self.speaks:
            return {}
        spoken = {(client.binding.version, client.binding.name) for client in self.speaks}
        claimed = (
            {one.version or DEFAULT_VERSION for one in self.card.interfaces} if self.card else set()
        )
        failing = {}
        bindings = [*JSONRPC.values(), *bindings_named(Rest.name).values()]
        if self.offers_grpc and has_grpc_extra():
            bindings += bindings_named(GRPC).values()
        for binding in bindings:
            caller = f"{binding.version} over {binding.name}"
            if (binding.version, binding.name) not in spoken:
                # Only a message could show that an agent speaks 0.1 beside 0.3.
                is_hidden = binding.version == OLDEST and (VERSION_0_3, binding.name) in spoken
                failing[caller] = "no sign of it" if is_hidden else "the agent does not speak it"
            elif binding.version not in claimed | {OLDEST}:
                failing[caller] = "the card does not offer it" if self.card else "there is no card"
            elif binding.version != OLDEST and self.has_old_card_name:
                failing[caller] = "clients since 0.3 do not find the card"
        return dict(sorted(failing.items(), reverse=True))

    @property
    def offers_grpc(self) -> bool:
        return bool(self.card and any(one.binding == GRPC for one in self.card.interfaces))

    @property
    def has_old_card_name(self) -> bool:
        return URL(self.card_url or "").path.endswith(WELL_KNOWN[1])


async def diagnose(route: RouteConfig, transport: Transport) -> Diagnosis:
    found = Diagnosis()
    discovery = Discovery(transport, route)
    try:
        await _find_card(discovery, found)
        await _find_interfaces(discovery, route, found)
    except A2AError as error:
        found.problems.append(f"{error.message} ({error.cause})" if error.cause else error.message)
    finally:
        await transport.close()
    if found.card:
        found.problems += _card_problems(found.card, found)
    return found


async def _find_card(discovery: Discovery, found: Diagnosis) -> None:
    try:
        url, found.card = await discovery.card()
    except NoCard as reason:
        found.problems.append(f"There is no card: {reason}")
    else:
        found.card_url = str(url)


async def _find_interfaces(discovery: Discovery, route: RouteConfig, found: Diagnosis) -> None:
    best = await discovery.find_main(found.card, None)
    if best is None:
        raise no_agent()
    if best.is_settled:
        found.speaks.append(best)
    seen = set()
    for candidate in dict.fromkeys(
        candidates(route, found.card) + grpc_candidates(route, found.card)
    ):
        client = discovery.client_to(candidate, found.card)
        # A read looks the same in 0.1 and 0.3, and discovery has already chosen between them.
        taken = {(one.binding.name, one.binding.version == NEWEST) for one in found.speaks}
        if (client.binding.name, client.binding.version == NEWEST) not in taken:
            seen.add(result := await discovery.probe(client, None))
            if result is ProbeResult.EXPECTED_ANSWER:
                found.speaks.append(client)
            elif result is ProbeResult.BUSY:
                break
    if not found.speaks:
        found.wants_credentials = ProbeResult.DENIED in seen
        found.problems.append(_WHY_UNCONFIRMED.get(max(seen), "The agent answers no A2A read"))


def _card_problems(card: Card, found: Diagnosis) -> list[str]:
    problems = []
    if found.has_old_card_name:
        problems.append("The card is only at agent.json, where newer clients do not look")
    if not card.interfaces:
        problems.append("The card names no URL")
    origin = str(URL(found.card_url or "").origin())
    for url in dict.fromkeys(one.url for one in card.interfaces if one.binding != GRPC):
        if not f"{url}/".startswith(f"{origin}/"):
            problems.append(f"The card sends callers to {url}, which is not where it was found")
    if found.offers_grpc and found.speaks and all(one.binding.name != GRPC for one in found.speaks):
        why = "does not answer at that port of this host" if has_grpc_extra() else NEEDS_GRPC_EXTRA
        problems.append(f"The card offers gRPC, which {why}")
    spoken = {client.binding.version for client in found.speaks}
    unanswered = {one.version for one in card.interfaces if one.version} - spoken if spoken else ()
    for version in sorted(unanswered):
        problems.append(f"The card claims {version}, which the agent does not answer")
    return problems
