"""Reads from the store all that bears on a route's verdict, for the page and for `report`."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from a2a_bridge.app.agent_checks import shown_url
from a2a_bridge.app.duties import duties_of
from a2a_bridge.config import Config, RouteConfig
from a2a_bridge.store import Places, Storage
from a2a_bridge.telemetry.evidence.model import AgentCheck, Evidence
from a2a_bridge.telemetry.evidence.report import Instance, RouteReport, report_of
from a2a_bridge.telemetry.evidence.stored import StoredEvidence
from a2a_bridge.telemetry.evidence.verdict import LiveDependencies
from a2a_bridge.webhooks.registrations import Registrations

_ROUTES_AT_ONCE = 10  # Calls share the store's connections.


async def read_reports(
    config: Config, routes: Sequence[RouteConfig], storage: Storage, *, counts_tasks: bool = False
) -> list[RouteReport]:
    """Counting each instance's live tasks takes many reads. Raises `store_unavailable`."""
    stored, reports = StoredEvidence(storage.encrypted, config.retention), list[RouteReport]()
    for start in range(0, len(routes), _ROUTES_AT_ONCE):
        some = routes[start : start + _ROUTES_AT_ONCE]
        live = await asyncio.gather(
            *(_read_live(config, one, storage, counts_tasks) for one in some)
        )
        found = await stored.read(*(one.name for one in some))
        for route, evidence, (live_dependencies, instances) in zip(some, found, live, strict=True):
            reports.append(_report(route, evidence, live_dependencies, instances))
    return reports


def report_without_store(
    config: Config, route: RouteConfig, evidence: Evidence, why: str
) -> RouteReport:
    """What one process holds can show that a route is needed, but never that it is not."""
    live_dependencies = replace(_configured(config, route), store_problem=why)
    return _report(route, evidence, live_dependencies, _instances(route))


async def _read_live(
    config: Config, route: RouteConfig, storage: Storage, counts_tasks: bool
) -> tuple[LiveDependencies, list[Instance]]:
    registrations, instances = (
        Registrations(storage.encrypted, storage.keys, route.name),
        _instances(route),
    )
    count, backlog = await registrations.count(), await registrations.queues.backlog()
    live_dependencies = replace(
        _configured(config, route),
        registrations=count,
        waiting_notifications=backlog.depth,
        oldest_delivery_seconds=backlog.oldest_seconds,
    )
    if counts_tasks and route.instances:
        counts = await Places(storage.index, storage.keys, route).live_tasks()
        for instance, tasks in zip(instances, counts, strict=True):
            instance.live_tasks, instance.paused_tasks = tasks.running + tasks.paused, tasks.paused
    return live_dependencies, instances


def _configured(config: Config, route: RouteConfig) -> LiveDependencies:
    return LiveDependencies(duties_of(config, route), lends_credentials=route.lends_credentials)


def _instances(route: RouteConfig) -> list[Instance]:
    listed = [Instance(AgentCheck(shown_url(one.url)), one.weight) for one in route.instances]
    return listed or [Instance(AgentCheck(shown_url(route.url)))]


def _report(
    route: RouteConfig,
    evidence: Evidence,
    live_dependencies: LiveDependencies,
    instances: list[Instance],
) -> RouteReport:
    return report_of(
        route.name, f"{route.prefix}/", evidence, live_dependencies, instances, time.time()
    )
