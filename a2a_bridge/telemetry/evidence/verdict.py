"""May the bridge be taken out of a route? A false yes is an outage, so any doubt is `unknown`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from a2a_bridge.telemetry.evidence.health import Health, health_of, is_running
from a2a_bridge.telemetry.evidence.model import MAX_GAP, WINDOW, ClientUsage, Evidence, Need
from a2a_bridge.telemetry.evidence.wording import ago, counted, duration, listed, utc

_CARD = "fetched a card that the agent alone would not have given"
NEEDS = {
    Need.TRANSLATION: "needed translating",
    Need.SAME_VERSION_HELP: "needed more than the agent's own answer",
    Need.VERSION: "was refused for its version",
    Need.CARD: _CARD,
    Need.UNSTATED_CARD: _CARD,
    Need.CARD_URL: "fetched the card, in which the agent itself names only a loopback address",
}


class Verdict(StrEnum):
    NEEDED = auto()
    UNKNOWN = auto()
    NOT_NEEDED = auto()


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str


@dataclass(frozen=True)
class LiveDependencies:
    """What would go with the bridge, as the config and the rest of the store have it now."""

    duties: Sequence[str] = ()  # Each completes "the bridge ...".
    lends_credentials: bool = False
    registrations: int = 0
    waiting_notifications: int = 0
    oldest_delivery_seconds: float = 0
    store_problem: str = ""  # It says why the store could not be asked, if it could not.


def judge(evidence: Evidence, live_dependencies: LiveDependencies, now: float) -> Judgement:
    needs = [*_recent_needs(evidence, now), *_live_needs(evidence, live_dependencies, now)]
    if live_dependencies.duties:
        needs.append(f"The bridge {listed(list(live_dependencies.duties))}.")
        if len(needs) == 1 and not (live_dependencies.store_problem or _doubt(evidence, now)):
            needs.append(f"No caller has needed it for anything else in {duration(WINDOW)}.")
    if needs:
        return Judgement(Verdict.NEEDED, " ".join(needs))
    if doubt := live_dependencies.store_problem or _doubt(evidence, now):
        return Judgement(Verdict.UNKNOWN, doubt)
    reason = f"For {duration(WINDOW)} the agent was in reach, and no caller needed the bridge."
    return Judgement(Verdict.NOT_NEEDED, reason)


def would_break(
    evidence: Evidence, live_dependencies: LiveDependencies, now: float
) -> Iterator[tuple[ClientUsage, str]]:
    """The clients that could not do without the bridge as the agent is now, each with why."""
    speaks = evidence.speaks()
    for client in evidence.clients:
        is_caller = client.calls and client.last_seen > now - WINDOW
        is_stranded = (client.version, client.binding) not in speaks
        if (
            client.need
            and client.needed_at > now - WINDOW
            and not _agent_now_speaks(client, evidence)
        ):
            yield client, NEEDS[client.need]
        elif is_caller and is_stranded and client.last_seen < evidence.changed_at:
            yield client, "speaks what the agent may no longer speak"
        elif is_caller and live_dependencies.lends_credentials:
            yield client, "calls with the bridge's credentials"


def open_calls(evidence: Evidence, now: float) -> int:
    return sum(one.open_calls for one in evidence.replicas.values() if is_running(one, now))


def _agent_now_speaks(client: ClientUsage, evidence: Evidence) -> bool:
    """Whether the agent has since come to speak what this client had translated."""
    is_earlier = client.need is Need.TRANSLATION and client.needed_at < evidence.changed_at
    return is_earlier and (client.version, client.binding) in evidence.speaks()


def _recent_needs(evidence: Evidence, now: float) -> Iterator[str]:
    latest: dict[str, ClientUsage] = {}
    for client in sorted(evidence.clients, key=lambda one: -one.needed_at):
        if client.need and client.needed_at > now - WINDOW:
            latest.setdefault(NEEDS[client.need], client)
    for what, client in latest.items():
        before = ", before the agent changed" if _agent_now_speaks(client, evidence) else ""
        yield f"{ago(client.needed_at, now).capitalize()}{before}, a caller {what}."
    if evidence.relayed_at > now - WINDOW:
        yield f"{ago(evidence.relayed_at, now).capitalize()}, a notification was relayed."


def _live_needs(
    evidence: Evidence, live_dependencies: LiveDependencies, now: float
) -> Iterator[str]:
    counts = (
        (open_calls(evidence, now), "translated stream or call", "translated streams or calls"),
        (live_dependencies.registrations, "webhook relay", ""),
        (live_dependencies.waiting_notifications, "undelivered notification", ""),
    )
    if live := [counted(*one) for one in counts if one[0]]:
        yield f"Live now: {listed(live)}."


def _doubt(evidence: Evidence, now: float) -> str:
    """Why the evidence is not enough, or blank."""
    health, symptom = health_of(evidence, now)
    if health in (Health.DOWN, Health.FAILING):
        return f"Callers cannot be judged while their calls fail. {symptom}"
    if not evidence.covered_until:
        return "There is no evidence yet: no bridge has seen the agent answer."
    if evidence.covered_until < now - MAX_GAP:
        return f"The evidence ends {ago(evidence.covered_until, now)}. {symptom}"
    since, event = max(_window_resets(evidence, now))
    if since <= now - WINDOW:
        return ""
    return f"{event} The earliest yes is at {utc(since + WINDOW, '%Y-%m-%d %H:%M')} UTC."


def _window_resets(evidence: Evidence, now: float) -> Iterator[tuple[float, str]]:
    """The events before which quiet proves nothing, each with its time."""
    since = evidence.covered_since
    if evidence.gap_started_at:
        gap = duration(since - evidence.gap_started_at)
        yield since, f"For {gap}, until {ago(since, now)}, the bridge or the agent was down."
    else:
        yield since, f"The evidence began {ago(since, now)}."
    yield evidence.changed_at, f"The agent changed what it speaks {ago(evidence.changed_at, now)}."
    # One that is cut off from the store may still be translating, and one that was killed may have
    # taken its last calls with it.
    silent = [one for one in evidence.replicas.values() if not is_running(one, now)]
    for at, name in [
        (evidence.evicted_replica_seen_at, "A process"),
        *((one.seen_at, one.name) for one in silent),
    ]:
        yield at, f"{name} fell silent {ago(at, now)} without storing its last evidence."
