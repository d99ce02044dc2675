"""The tallies as Prometheus metrics. They are built when scraped, so a call pays for no lock."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from a2a_bridge.protocol.losses import LOSSES
from a2a_bridge.telemetry.deliveries import Outcome
from a2a_bridge.telemetry.evidence.health import Health
from a2a_bridge.telemetry.evidence.report import RouteReport
from a2a_bridge.telemetry.evidence.tally import SERVER_ERRORS
from a2a_bridge.telemetry.evidence.verdict import Verdict
from a2a_bridge.telemetry.stats import CALL_LABELS, LATENCY_BUCKETS, Stats

_BOUNDS = [*map(str, LATENCY_BUCKETS), "+Inf"]


def registry_for(stats: Stats, reports: Sequence[RouteReport] = ()) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Tallies(stats))
    registry.register(_ReportCollector(reports))
    ProcessCollector(registry=registry)
    return registry


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"a2a_bridge_{name}", meaning, labels=labels)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"a2a_bridge_{name}", meaning, labels=labels)


class _ReportCollector(Collector):
    """These come from the store, so every replica gives the same."""

    def __init__(self, reports: Sequence[RouteReport]) -> None:
        self._reports = reports

    def collect(self) -> Iterator[Metric]:
        verdicts = _gauge("route_verdict", "1 for the route's verdict", "route", "verdict")
        healths = _gauge("route_health", "1 for the route's health", "route", "health")
        clients = _gauge("dependent_clients", "Clients that would break without it", "route")
        depth = _gauge("outbox_depth", "Notifications that wait for delivery", "route")
        age = _gauge("outbox_oldest_seconds", "How long the oldest of them has waited", "route")
        store = _gauge("store_up", "1 if the store answered this scrape")
        read = [route for route in self._reports if not route.live_dependencies.store_problem]
        for route in read:
            depth.add_metric([route.name], route.live_dependencies.waiting_notifications)
            age.add_metric([route.name], route.live_dependencies.oldest_delivery_seconds)
            for verdict in Verdict:
                verdicts.add_metric([route.name, verdict], verdict is route.verdict)
            for health in Health:
                healths.add_metric([route.name, health], health is route.health)
            clients.add_metric([route.name], len(route.clients) + route.unnamed_clients.clients)
        store.add_metric([], len(read) == len(self._reports))
        yield from (verdicts, healths, clients, depth, age, store)


class _Tallies(Collector):
    def __init__(self, stats: Stats) -> None:
        self._stats = stats

    def collect(self) -> Iterator[Metric]:
        self._stats.recorder.flush()
        yield from self._by_route()
        for family, tally in (
            (_counter("lost_fields", "Fields that could not cross", "field"), LOSSES),
            (_counter("reloads", "Reloads of the config", "outcome"), self._stats.reloads),
        ):
            for label, count in tally.items():
                family.add_metric([label], count)
            yield family

    def _by_route(self) -> list[Metric]:
        calls = _counter("calls", "Calls that have ended", "route", *CALL_LABELS)
        translated = _counter(
            "translated_calls", "Calls in another version or binding than the agent's", "route"
        )
        # Prometheus misses the first count of a series, so those for alerts start at 0.
        faults = _counter("faults", "Calls that failed through no fault of their caller", "route")
        events = _counter("events", "Stream events sent to callers", "route")
        webhooks = _counter("webhook_deliveries", "Relayed notifications", "route", "outcome")
        streams = _gauge("open_streams", "Open streams", "route")
        latency = HistogramMetricFamily(
            "a2a_bridge_call_seconds", "From request to end of reply", labels=["route", "operation"]
        )
        for route, seen in self._stats.routes.items():
            translated.add_metric([route], seen.translated)
            faults.add_metric(
                [route], sum(n for key, n in seen.calls.items() if key[-1] in SERVER_ERRORS)
            )
            events.add_metric([route], seen.events)
            streams.add_metric([route], seen.open_streams)
            for labels, count in seen.calls.items():
                calls.add_metric([route, *labels], count)
            for outcome in get_args(Outcome):
                webhooks.add_metric([route, outcome], seen.webhooks[outcome])
            for operation, spread in seen.latency.items():
                buckets = list(zip(_BOUNDS, accumulate(spread.counts), strict=True))
                latency.add_metric([route, operation], buckets, spread.seconds)
        return [calls, translated, faults, latency, streams, events, webhooks]
