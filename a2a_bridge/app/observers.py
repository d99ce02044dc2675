"""Puts in the observers that last as long as the process: traces and the debug log."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from a2a_bridge.config import Config
from a2a_bridge.pipeline.observers import ObserverFactory
from a2a_bridge.pipeline.plan_log import PlanLog
from a2a_bridge.telemetry.stats import Stats
from a2a_bridge.telemetry.traces import tracing


@contextmanager
def observing(config: Config, observers: list[ObserverFactory], stats: Stats) -> Iterator[None]:
    with tracing() as tracer:
        if tracer:
            from a2a_bridge.pipeline.spans import CallSpan, trace_delivery

            observers.append(partial(CallSpan, tracer))
            stats.delivery_readers.append(partial(trace_delivery, tracer))
        if config.log.level == "debug":
            observers.append(PlanLog)
        yield
