"""Reads from the store all that bears on a route's verdict, for the page and for `report`."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from a2a_bridge.app.agent_checks import shown_url
from a2a_bridge.app.duties import duties_of
from a2a_bridge.config import Config, RouteConfig
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store import Places, State
from a2a_bridge.telemetry.evidence.model import AgentCheck, Evidence
from a2a_bridge.telemetry.evidence.report import Instance, RouteReport, report_of
from a2a_bridge.telemetry.evidence.stored import StoredEvidence
from a2a_bridge.telemetry.evidence.verdict import Reliance
from a2a_bridge.webhooks.registrations import Registrations

_READS_AT_ONCE = 8  # Calls share the store's connections.


async def read_reports(
    config: Config, routes: Sequence[RouteConfig], state: State, *, counts_tasks: bool = False
) -> list[RouteReport]:
    """Counting each instance's live tasks takes many reads. Raises `store_unavailable`."""
    waiting, reports = list(routes), dict[str, RouteReport]()

    async def read_each() -> None:
        try:
            while waiting:
                route = waiting.pop()
                reports[route.name] = await _read(config, route, state, counts_tasks)
        except A2AError:
            waiting.clear()
            raise

    await asyncio.gather(*(read_each() for _ in range(_READS_AT_ONCE)))
    return [reports[route.name] for route in routes]


def report_without_store(
    config: Config, route: RouteConfig, evidence: Evidence, why: str
) -> RouteReport:
    """What one process holds can show that a route is needed, but never that it is not."""
    reliance = replace(_configured(config, route), unread=why)
    return _report(route, evidence, reliance, _instances(route))


async def _read(
    config: Config, route: RouteConfig, state: State, counts_tasks: bool
) -> RouteReport:
    registrations, instances = (
        Registrations(state.encrypted, state.keys, route.name),
        _instances(route),
    )
    relays, backlog = await registrations.count(), await registrations.queues.backlog()
    reliance = replace(
        _configured(config, route),
        relays=relays,
        deliveries=backlog.depth,
        oldest_delivery_seconds=backlog.oldest_seconds,
    )
    if counts_tasks and route.instances:
        counts = await Places(state.index, state.keys, route).live_tasks()
        for instance, tasks in zip(instances, counts, strict=True):
            instance.live_tasks, instance.paused_tasks = tasks.running + tasks.paused, tasks.paused
    evidence = await StoredEvidence(state.encrypted, config.retention).read(route.name)
    return _report(route, evidence, reliance, instances)


def _configured(config: Config, route: RouteConfig) -> Reliance:
    return Reliance(duties_of(config, route), lends_credentials=route.lends_credentials)


def _instances(route: RouteConfig) -> list[Instance]:
    listed = [Instance(AgentCheck(shown_url(one.url)), one.weight) for one in route.instances]
    return listed or [Instance(AgentCheck(shown_url(route.url)))]


def _report(
    route: RouteConfig, evidence: Evidence, reliance: Reliance, instances: list[Instance]
) -> RouteReport:
    return report_of(route.name, f"{route.prefix}/", evidence, reliance, instances, time.time())
