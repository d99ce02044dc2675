"""All that the page and the `report` command say of one route."""

from dataclasses import dataclass, field

from a2a_bridge.telemetry.evidence.health import Health, health_of, is_running
from a2a_bridge.telemetry.evidence.model import (
    PERIOD,
    WINDOW,
    AgentCheck,
    Evidence,
    Failure,
    Replica,
)
from a2a_bridge.telemetry.evidence.traffic import Periods, Traffic, traffic_of
from a2a_bridge.telemetry.evidence.verdict import (
    LiveDependencies,
    Verdict,
    judge,
    open_calls,
    would_break,
)


@dataclass(slots=True)
class Dependant:
    """A client that would break without the bridge, over all its bindings."""

    name: str
    version: str
    why: str
    last_call: float
    calls: int = 0
    card_fetches: int = 0
    bindings: list[str] = field(default_factory=list)


@dataclass(slots=True)
class UnnamedClients:
    """The dependants whose names were not kept."""

    clients: int = 0  # This is an upper bound.
    calls: int = 0


@dataclass(slots=True)
class Instance:
    check: AgentCheck
    weight: int | None = None  # It is None behind a single URL.
    live_tasks: int | None = None  # It is None where they were not counted.
    paused_tasks: int | None = None  # These are the live ones that wait for their caller.


@dataclass(slots=True)
class RouteReport:
    name: str
    path: str
    verdict: Verdict
    reason: str
    health: Health
    health_reason: str
    live_dependencies: LiveDependencies
    open_calls: int
    instances: list[Instance]
    replicas: list[Replica]
    clients: list[Dependant]  # The latest comes first.
    unnamed_clients: UnnamedClients
    failures: list[Failure]  # The latest comes first.
    week: Traffic
    minutes: Periods
    periods: Periods


def report_of(
    name: str,
    path: str,
    evidence: Evidence,
    live_dependencies: LiveDependencies,
    instances: list[Instance],
    now: float,
) -> RouteReport:
    """`instances` are those of the config, and get their latest checks here."""
    checks = {one.url: one for one in evidence.agents}
    for instance in instances:
        instance.check = checks.get(instance.check.url, instance.check)
    clients, unnamed_clients = _dependants(evidence, live_dependencies, now)
    failures = [one for one in evidence.failures if one.last_at > now - WINDOW]
    periods = {at: counts for at, counts in evidence.periods.items() if at > now - WINDOW - PERIOD}
    return RouteReport(
        name,
        path,
        *judge(evidence, live_dependencies, now),
        *health_of(evidence, now),
        live_dependencies=live_dependencies,
        open_calls=open_calls(evidence, now),
        instances=instances,
        replicas=[one for one in evidence.replicas.values() if is_running(one, now)],
        clients=clients,
        unnamed_clients=unnamed_clients,
        failures=sorted(failures, key=lambda one: -one.last_at),
        week=traffic_of(periods.values()),
        minutes=evidence.minutes,
        periods=periods,
    )


def _dependants(
    evidence: Evidence, live_dependencies: LiveDependencies, now: float
) -> tuple[list[Dependant], UnnamedClients]:
    found: dict[tuple[str, str], Dependant] = {}
    unnamed_clients = UnnamedClients()
    for client, why in sorted(
        would_break(evidence, live_dependencies, now), key=lambda one: -one[0].last_seen
    ):
        if not client.name:
            unnamed_clients.clients += client.evicted_count
            unnamed_clients.calls += client.calls
            continue
        key = client.name, client.version
        row = found.get(key) or found.setdefault(key, Dependant(*key, why, client.last_seen))
        if client.binding:
            row.why = row.why if row.bindings else why  # A call says more than a card does.
            row.bindings.append(client.binding)
        row.calls += client.calls
        row.card_fetches += client.card_fetches
    return list(found.values()), unnamed_clients
