"""The tallies as Prometheus metrics. They are built when scraped, so a call pays for no lock."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from a2a_bridge.protocol.losses import LOSSES
from a2a_bridge.telemetry.stats import LATENCY_BUCKETS, Labels, Stats

_BOUNDS = [*map(str, LATENCY_BUCKETS), "+Inf"]


def registry_for(stats: Stats) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Tallies(stats))
    ProcessCollector(registry=registry)
    return registry


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"a2a_bridge_{name}", meaning, labels=labels)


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
        calls = _counter("calls", "Calls that have ended", "route", *Labels._fields)
        translated = _counter("translated_calls", "Calls that needed the bridge", "route")
        events = _counter("events", "Stream events sent to callers", "route")
        webhooks = _counter("webhook_deliveries", "Relayed notifications", "route", "outcome")
        streams = GaugeMetricFamily("a2a_bridge_open_streams", "Open streams", labels=["route"])
        latency = HistogramMetricFamily(
            "a2a_bridge_call_seconds", "From request to end of reply", labels=["route", "operation"]
        )
        for route, seen in self._stats.routes.items():
            translated.add_metric([route], seen.translated)
            events.add_metric([route], seen.events)
            streams.add_metric([route], seen.open_streams)
            for labels, count in seen.calls.items():
                calls.add_metric([route, *labels], count)
            for outcome, count in seen.webhooks.items():
                webhooks.add_metric([route, outcome], count)
            for operation, spread in seen.latency.items():
                buckets = list(zip(_BOUNDS, accumulate(spread.counts), strict=True))
                latency.add_metric([route, operation], buckets, spread.seconds)
        return [calls, translated, latency, streams, events, webhooks]
