"""The migration page: an overview of all routes, and a page for each."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from a2a_bridge.edge.admin import charts
from a2a_bridge.telemetry.evidence import wording
from a2a_bridge.telemetry.evidence.health import Health
from a2a_bridge.telemetry.evidence.model import HOUR, MAX_CLIENTS, MINUTE, WINDOW
from a2a_bridge.telemetry.evidence.report import RouteReport
from a2a_bridge.telemetry.evidence.traffic import traffic_of
from a2a_bridge.telemetry.evidence.verdict import Verdict

ROUTE_PATH = "/routes/"
_OVERVIEW_CLIENTS, _ROUTE_CLIENTS = 2, 200
_TROUBLED = (Health.DOWN, Health.FAILING, Health.DEGRADED)
_GROUPS: dict[str, Callable[[RouteReport], bool]] = {
    "Need attention": lambda route: route.health in _TROUBLED,
    "Can do without the bridge": lambda route: route.verdict is Verdict.NOT_NEEDED,
    "Still need the bridge": lambda route: route.verdict is Verdict.NEEDED,
    "Too early to tell": lambda route: True,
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
    explained=wording.explained,
    number="{:,}".format,
    spoken=wording.spoken,
    utc=wording.utc,
)
_templates.globals.update(HEIGHT=charts.HEIGHT, VERSIONS=charts.VERSIONS, MAX_CLIENTS=MAX_CLIENTS)


def render_overview(routes: list[RouteReport]) -> str:
    now, groups = time.time(), {title: list[RouteReport]() for title in _GROUPS}
    for route in sorted(routes, key=_urgency):
        groups[next(title for title, fits in _GROUPS.items() if fits(route))].append(route)
    return _render(
        "overview.html",
        now=now,
        routes=routes,
        groups={title: members for title, members in groups.items() if members},
        most_clients=_OVERVIEW_CLIENTS,
        week_of=partial(charts.chart_of, step=12 * HOUR, width=WINDOW // (12 * HOUR), now=now),
    )


def render_route(route: RouteReport) -> str:
    now = time.time()
    return _render(
        "route.html",
        now=now,
        route=route,
        traffic_of=traffic_of,
        most_clients=_ROUTE_CLIENTS,
        hour=charts.chart_of(route.minutes, MINUTE, HOUR // MINUTE, now),
        week=charts.chart_of(route.hours, 3 * HOUR, WINDOW // (3 * HOUR), now),
    )


def _urgency(route: RouteReport) -> tuple[int, str]:
    rank = _TROUBLED.index(route.health) if route.health in _TROUBLED else len(_TROUBLED)
    return rank, route.name


def _render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)
