"""The migration page: an overview of all routes, and a page for each."""

import time
from collections import Counter
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from a2a_bridge.edge.admin import charts
from a2a_bridge.telemetry.evidence import wording
from a2a_bridge.telemetry.evidence.health import Health
from a2a_bridge.telemetry.evidence.model import DAY, HOUR, MAX_CLIENTS, MINUTE, PERIOD, WINDOW
from a2a_bridge.telemetry.evidence.report import RouteReport
from a2a_bridge.telemetry.evidence.traffic import traffic_of
from a2a_bridge.telemetry.evidence.verdict import Verdict

ROUTE_PATH = "/routes/"
_OVERVIEW_CLIENTS, _ROUTE_CLIENTS = 2, 200
_TROUBLED = (Health.DOWN, Health.FAILING, Health.DEGRADED)
_ATTENTION = "Need attention"
_GROUPS = {
    Verdict.NOT_NEEDED: "Can do without the bridge",
    Verdict.NEEDED: "Still need the bridge",
    Verdict.UNKNOWN: "Cannot tell yet",
}

_templates = Environment(
    loader=PackageLoader("a2a_bridge.edge.admin"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    ago=wording.ago,
    counted=wording.counted,
    duration=wording.duration,
    failure_explanation=wording.failure_explanation,
    number="{:,}".format,
    format_protocols=wording.format_protocols,
    failure_title=wording.failure_title,
    utc=wording.utc,
)
_templates.globals.update(
    HEIGHT=charts.HEIGHT, VERSIONS=charts.VERSIONS, MAX_CLIENTS=MAX_CLIENTS, HOUR=HOUR
)


def render_overview(routes: list[RouteReport]) -> str:
    now, groups = (
        time.time(),
        {title: list[RouteReport]() for title in (_ATTENTION, *_GROUPS.values())},
    )
    for route in sorted(routes, key=_urgency):
        groups[_ATTENTION if route.health in _TROUBLED else _GROUPS[route.verdict]].append(route)
    # A route that needs attention is listed only there, but it still counts for its verdict.
    totals = Counter(_GROUPS[route.verdict] for route in routes)
    totals[_ATTENTION] = len(groups[_ATTENTION])
    return _render(
        "overview.html",
        now=now,
        routes=routes,
        groups=groups,
        totals=totals,
        max_clients=_OVERVIEW_CLIENTS,
        week_of=partial(_week_of, step=DAY, now=now),
    )


def render_route(route: RouteReport) -> str:
    now = time.time()
    return _render(
        "route.html",
        now=now,
        route=route,
        traffic_of=traffic_of,
        max_clients=_ROUTE_CLIENTS,
        hour=charts.chart_of(route.minutes, MINUTE, HOUR // MINUTE, now),
        week=_week_of(route, PERIOD, now),
    )


def _week_of(route: RouteReport, step: int, now: float) -> charts.Chart:
    """Its first and last bars hold part of a step each."""
    return charts.chart_of(route.periods, step, WINDOW // step + 1, now)


def _urgency(route: RouteReport) -> tuple[int, str]:
    rank = _TROUBLED.index(route.health) if route.health in _TROUBLED else len(_TROUBLED)
    return rank, route.name


def _render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)
