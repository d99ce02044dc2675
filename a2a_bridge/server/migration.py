"""The migration page: who still needs the bridge, as far as this process has seen."""

import asyncio
import math
import os
import socket
import time
from collections import Counter
from contextlib import suppress
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from a2a_bridge.protocol.bindings import JSONRPC
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.server.route import Route
from a2a_bridge.server.site import Site
from a2a_bridge.server.stats import CHART_MINUTES, RouteStats, Stats

MAX_BARS = 48
_PATIENCE_SECONDS = 2

_templates = Environment(
    loader=PackageLoader("a2a_bridge.server", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_templates.filters["utc"] = lambda at, form="%Y-%m-%d %H:%M:%S": time.strftime(
    form, time.gmtime(at)
)


async def render_page(site: Site, stats: Stats) -> str:
    now = time.time()
    this_minute = int(now // 60)
    first = max(int(stats.started_at // 60), this_minute + 1 - CHART_MINUTES)
    minutes_a_bar = math.ceil((this_minute + 1 - first) / MAX_BARS)
    starts = range(first, this_minute + 1, minutes_a_bar)
    routes = await asyncio.gather(*map(_describe, site.routes.values()))
    for route in routes:
        route["bars"] = _bars(route["stats"], starts)
    return _templates.get_template("migration.html").render(
        routes=routes,
        versions=list(JSONRPC),
        process=f"{os.getpid()} on {socket.gethostname()}",
        started_at=stats.started_at,
        now=now,
        minutes_a_bar=minutes_a_bar,
    )


async def _describe(route: Route) -> dict[str, Any]:
    trouble, relays = await asyncio.gather(_trouble(route), _count_relays(route))
    calls: Counter[str] = Counter()
    for labels, count in route.stats.calls.items():
        calls[labels.caller_version] += count
    return {
        "name": route.name,
        "path": f"{route.prefix}/",
        "link": route.agent.known,
        "trouble": trouble,
        "relays": relays,
        "calls": calls,
        "stats": route.stats,
    }


async def _trouble(route: Route) -> str:
    """Why the agent cannot be reached at this moment, or blank."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await route.agent.check_up()
    except A2AError as error:
        return error.message
    except TimeoutError:
        return f"The agent did not answer within {_PATIENCE_SECONDS} s"
    return ""


async def _count_relays(route: Route) -> int | None:
    with suppress(A2AError):
        return await route.registry.count()
    return None


def _bars(stats: RouteStats, starts: range) -> list[tuple[int, Counter[str]]]:
    """Each bar's start in seconds, and its calls by version."""
    bars: list[Counter[str]] = [Counter() for _ in starts]
    for minute, calls in stats.minutes.items():
        if starts.start <= minute < starts.stop:
            bars[(minute - starts.start) // starts.step].update(calls)
    return [(60 * start, calls) for start, calls in zip(starts, bars, strict=True)]
