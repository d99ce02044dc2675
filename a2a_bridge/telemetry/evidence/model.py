"""What is known of one route, and how two parts of that add up. All times are Unix seconds.

These fields are the stored format: a new one needs a default, and no name or default may change.
"""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from itertools import groupby

from a2a_bridge.protocol.registry import NEWEST
from a2a_bridge.telemetry.evidence.traffic import Periods, add_counts

MINUTE, HOUR, DAY = 60, 3600, 24 * 3600
WINDOW = 7 * DAY
PERIOD = 3 * HOUR  # The window's traffic is counted in such steps.
MAX_GAP = 5 * MINUTE  # A restart or a deployment fits into this, and does not void the evidence.
MAX_CLIENTS = 1000
MAX_CAUSES = 8  # This holds for each outcome, so that no kind of failure pushes out another.
MAX_REPLICAS = 256
STRAY_POST = "unknown"  # Anyone can cause a delivery with this outcome, so it proves nothing.


class Need(StrEnum):
    """Why a caller would have broken without the bridge."""

    TRANSLATION = auto()
    SAME_VERSION_HELP = auto()  # It spoke as the agent does, but the bytes could not just pass.
    VERSION = auto()  # It was refused for its version.
    CARD = auto()
    # It named no version, and the agent's own card would do if it turns out to call in the newest.
    UNSTATED_CARD = auto()
    CARD_URL = auto()  # The agent's own card would have sent it to its own machine.


@dataclass(slots=True)
class ClientUsage:
    """One client's counts. One with a blank name sums up those dropped past `MAX_CLIENTS`."""

    name: str
    version: str
    binding: str  # It is blank for fetches of the card.
    last_seen: float = 0
    calls: int = 0
    card_fetches: int = 0
    need: Need | None = None  # This is the latest one.
    needed_at: float = 0
    evicted_count: int = 0  # One that came back and made room again is counted twice.

    @property
    def key(self) -> tuple[object, ...]:
        return self.name, self.version, self.binding, None if self.name else self.need

    def add(self, other: "ClientUsage") -> None:
        self.last_seen = max(self.last_seen, other.last_seen)
        self.calls += other.calls
        self.card_fetches += other.card_fetches
        self.evicted_count += other.evicted_count
        if other.needed_at > self.needed_at:
            self.need, self.needed_at = other.need, other.needed_at


@dataclass(slots=True)
class Failure:
    """All the failures with one cause. The fields from `last_at` on describe the latest."""

    outcome: str
    error: str  # These are the bridge's own words. It is blank if the error was the agent's.
    is_webhook: bool = False
    is_overflow: bool = False  # It stands for the causes that had to make room.
    count: int = 1
    last_at: float = 0
    operation: str = ""
    caller_version: str = ""
    agent_version: str = ""
    cause: str = ""
    client: str = ""
    task_id: str = ""
    trace_id: str = ""

    @property
    def key(self) -> tuple[object, ...]:
        return self.is_webhook, self.outcome, self.is_overflow or self.error


@dataclass(slots=True)
class AgentCheck:
    """How one instance of the agent was last found."""

    url: str
    checked_at: float = 0  # It is 0 until the first check.
    problem: str = ""
    name: str = ""
    speaks: list[tuple[str, str]] = field(default_factory=list)  # Each is a version and a binding.
    is_confirmed: bool = False  # Otherwise only its card says what it speaks.


@dataclass(slots=True)
class Replica:
    """A process that serves the route. It takes its entry out when it stops in good order."""

    name: str
    seen_at: float
    batch: int  # The number of its latest write keeps a repeated one from counting twice.
    open_calls: int = 0  # These are the calls and streams under way that need the bridge.


@dataclass(slots=True)
class Evidence:
    clients: list[ClientUsage] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    minutes: Periods = field(default_factory=dict)
    periods: Periods = field(default_factory=dict)
    agents: list[AgentCheck] = field(default_factory=list)
    replicas: dict[str, Replica] = field(default_factory=dict)
    # Over this span, a bridge ran with the agent in reach, and no gap was longer than MAX_GAP.
    covered_since: float = 0
    covered_until: float = 0
    gap_started_at: float = 0  # This is where the span before it ended, if there was one.
    changed_at: float = 0  # This is when the agent was seen to speak something else.
    evicted_replica_seen_at: float = 0  # This is the latest write of any past `MAX_REPLICAS`.
    answered_at: float = 0
    server_error_at: float = 0
    relayed_at: float = 0

    def add(self, newer: "Evidence", now: float) -> None:
        """Takes over the parts of `newer`, which must not be used again."""
        self._add_clients(newer.clients, now)
        self._add_failures(newer.failures, now)
        _add_traffic(self.minutes, newer.minutes, now - HOUR)
        _add_traffic(self.periods, newer.periods, now - WINDOW - PERIOD)
        self.add_checks(newer.agents, now)
        self._add_replicas(newer.replicas, now)
        if newer.covered_until:
            self.extend_coverage(newer.covered_since, newer.covered_until)
        self.changed_at = max(self.changed_at, newer.changed_at)
        self.answered_at = max(self.answered_at, newer.answered_at)
        self.server_error_at = max(self.server_error_at, newer.server_error_at)
        self.relayed_at = max(self.relayed_at, newer.relayed_at)

    def extend_coverage(self, since: float, until: float) -> None:
        if since > self.covered_until + MAX_GAP:
            self.gap_started_at, self.covered_since = self.covered_until, since
        self.covered_until = max(self.covered_until, until)

    def add_checks(self, checks: list[AgentCheck], now: float) -> None:
        """`checks` names all the instances that there are now, unless it is empty."""
        before, known = self._kinds_of_instance(), {one.url: one for one in self.agents}
        self.agents = [_later(known.get(one.url), one) for one in checks] or self.agents
        if before and self._kinds_of_instance() != before:
            self.changed_at = max(self.changed_at, now)

    def speaks(self) -> set[tuple[str, str]]:
        """What a caller could use on every instance that has been found."""
        kinds = self._kinds_of_instance()
        return set.intersection(*map(set, kinds)) if kinds else set()

    def _kinds_of_instance(self) -> set[frozenset[tuple[str, str]]]:
        return {frozenset(one.speaks) for one in self.agents if one.speaks}

    def _add_clients(self, clients: list[ClientUsage], now: float) -> None:
        known = {one.key: one for one in self.clients if one.last_seen > now - WINDOW}
        for client in clients:
            if (standing := known.setdefault(client.key, client)) is not client:
                standing.add(client)
        _clear_card_need(list(known.values()))
        named = [one for one in known.values() if one.name]
        if len(named) > MAX_CLIENTS:
            # Those that would break stay longest, and of those the latest.
            named.sort(key=lambda one: (one.needed_at, one.last_seen), reverse=True)
            for client in named[MAX_CLIENTS:]:
                del known[client.key]
                client.name, client.evicted_count = "", 1
                if (standing := known.setdefault(client.key, client)) is not client:
                    standing.add(client)
        self.clients = list(known.values())

    def _add_failures(self, failures: list[Failure], now: float) -> None:
        kept: list[Failure] = []
        live = [one for one in (*self.failures, *failures) if one.last_at > now - WINDOW]
        live.sort(key=lambda one: (one.is_webhook, one.outcome, -one.last_at))
        for _, group in groupby(live, lambda one: (one.is_webhook, one.outcome)):
            causes: dict[tuple[object, ...], Failure] = {}
            for failure in group:
                if failure.key not in causes and len(causes) >= MAX_CAUSES:
                    failure.is_overflow = True
                if (latest := causes.setdefault(failure.key, failure)) is not failure:
                    latest.count += failure.count
            kept += causes.values()
        self.failures = kept

    def _add_replicas(self, replicas: dict[str, Replica], now: float) -> None:
        latest = sorted((self.replicas | replicas).items(), key=lambda one: -one[1].seen_at)
        self.replicas = {
            key: one for key, one in latest[:MAX_REPLICAS] if one.seen_at > now - WINDOW
        }
        if len(latest) > MAX_REPLICAS:
            self.evicted_replica_seen_at = max(
                self.evicted_replica_seen_at, latest[MAX_REPLICAS][1].seen_at
            )


def _add_traffic(own: Periods, newer: Periods, since: float) -> None:
    for start, counts in newer.items():
        add_counts(own.setdefault(start, {}), counts)
    for start in [start for start in own if start <= since]:
        del own[start]


def _later(known: AgentCheck | None, check: AgentCheck) -> AgentCheck:
    if known is None or known.checked_at > check.checked_at:
        return known or check
    # A process that has just started may know less of the same agent, which is no change.
    if not check.is_confirmed and set(check.speaks) <= set(known.speaks):
        check.speaks, check.is_confirmed = known.speaks, known.is_confirmed
        check.name = check.name or known.name
    return check


def _clear_card_need(clients: list[ClientUsage]) -> None:
    """Clients of the newest version, too, may fetch a card without naming their version."""
    newest = {one.name for one in clients if one.name and one.calls and one.version == NEWEST}
    for client in clients:
        if client.need is Need.UNSTATED_CARD and client.name in newest:
            client.need, client.needed_at = None, 0
