"""What this process has seen, as plain tallies. Metrics and the migration page both read them."""

import time
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.registry import NEWEST
from a2a_bridge.telemetry.deliveries import DeliveryRecord, log_delivery
from a2a_bridge.telemetry.logs import log_call
from a2a_bridge.telemetry.records import CallRecord, Recorder

LATENCY_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, 600.0)
CHART_MINUTES = 24 * 60
MAX_CLIENTS = 200
MAX_FAULTS = 20

_TRANSLATION_FAULTS = (errors.INVALID_PARAMS.name, errors.INVALID_AGENT_RESPONSE.name)


class Labels(NamedTuple):
    operation: str
    caller_version: str
    agent_version: str
    outcome: str


class ClientKey(NamedTuple):
    version: str
    user_agent: str
    address: str


@dataclass(slots=True)
class Latency:
    counts: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BUCKETS) + 1))
    seconds: float = 0.0


class RouteStats:
    def __init__(self) -> None:
        self.under_way = 0
        self.open_streams = 0
        self.events = 0
        self.translated = 0  # calls in another version or binding than the agent's
        self.calls: defaultdict[Labels, int] = defaultdict(int)
        self.latency: defaultdict[str, Latency] = defaultdict(Latency)
        self.webhooks: Counter[str] = Counter()
        self.minutes: dict[int, dict[str, int]] = {}  # calls by caller version
        self.old_clients: dict[ClientKey, tuple[int, float]] = {}  # calls, and the time of the last
        self.faults: deque[CallRecord] = deque(maxlen=MAX_FAULTS)

    def count(self, record: CallRecord) -> None:
        labels = Labels(
            record.operation, record.caller_version, record.agent_version, record.outcome
        )
        seconds = record.seconds
        self.calls[labels] += 1
        self.translated += record.is_translated
        if record.error and record.outcome in _TRANSLATION_FAULTS:
            self.faults.append(record)
        if record.operation != "other" and record.caller_version != NEWEST:
            self._count_client(ClientKey(record.caller_version, record.user_agent, record.address))
        latency = self.latency[labels.operation]
        latency.counts[bisect_left(LATENCY_BUCKETS, seconds)] += 1
        latency.seconds += seconds
        minute = int(record.ended_at // 60)
        if (calls := self.minutes.get(minute)) is None:
            self.minutes = {m: n for m, n in self.minutes.items() if m > minute - CHART_MINUTES}
            calls = self.minutes[minute] = defaultdict(int)
        calls[labels.caller_version] += 1

    def _count_client(self, client: ClientKey) -> None:
        """The client that has been away longest makes room."""
        calls, _ = self.old_clients.pop(client, (0, 0.0))
        self.old_clients[client] = calls + 1, time.time()
        if len(self.old_clients) > MAX_CLIENTS:
            del self.old_clients[next(iter(self.old_clients))]


class Stats:
    def __init__(self) -> None:
        self.started_at = time.time()
        self.routes: defaultdict[str, RouteStats] = defaultdict(RouteStats)
        self.reloads: Counter[str] = Counter({"ok": 0, "failed": 0})
        self.recorder = Recorder(self._count, log_call)

    def record_delivery(self, record: DeliveryRecord) -> None:
        """Every try at a notification ends here, and so does every post that is refused."""
        # Anyone can post to a made-up route, whose name must not become a label.
        self.routes[record.route if record.route in self.routes else ""].webhooks[
            record.outcome
        ] += 1
        log_delivery(record)

    def _count(self, record: CallRecord) -> None:
        self.routes[record.route].count(record)
