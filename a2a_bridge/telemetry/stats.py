"""What this process has seen, as plain tallies: for the metrics, and for the stored evidence."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from a2a_bridge.telemetry.deliveries import DeliveryReader, DeliveryRecord, log_delivery
from a2a_bridge.telemetry.evidence.tally import Tally
from a2a_bridge.telemetry.logs import log_call
from a2a_bridge.telemetry.records import CallRecord, Recorder

LATENCY_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, 600.0)
CALL_LABELS = ("operation", "caller_version", "agent_version", "outcome")


@dataclass(slots=True)
class Latency:
    counts: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BUCKETS) + 1))
    seconds: float = 0.0


class RouteStats:
    def __init__(self) -> None:
        self.under_way = 0
        self.open_streams = 0
        self.events = 0
        self.translated = 0  # These are the calls in another version or binding than the agent's.
        self.calls: defaultdict[tuple[str, str, str, str], int] = defaultdict(int)  # by CALL_LABELS
        self.latency: defaultdict[str, Latency] = defaultdict(Latency)
        self.webhooks: Counter[str] = Counter()
        self.tally = Tally()

    def count(self, record: CallRecord) -> None:
        operation, seconds = record.operation, record.seconds
        self.calls[operation, record.caller_version, record.agent_version, record.outcome] += 1
        self.translated += record.crosses_bindings
        latency = self.latency[operation]
        latency.counts[bisect_left(LATENCY_BUCKETS, seconds)] += 1
        latency.seconds += seconds
        self.tally.count(record)


class Stats:
    def __init__(self) -> None:
        self.routes: defaultdict[str, RouteStats] = defaultdict(RouteStats)
        self.reloads: Counter[str] = Counter({"ok": 0, "failed": 0})
        self.recorder = Recorder(self._count, log_call)
        self.delivery_readers: list[DeliveryReader] = [log_delivery]

    def record_delivery(self, record: DeliveryRecord) -> None:
        """Every try at a notification ends here, and so does every post that is refused."""
        # Anyone can post to a made-up route, whose name must not become a label.
        name = record.route if record.route in self.routes else ""
        self.routes[name].webhooks[record.outcome] += 1
        if name:
            self.routes[name].tally.count_delivery(record)
        for read in self.delivery_readers:
            read(record)

    def _count(self, record: CallRecord) -> None:
        self.routes[record.route].count(record)
