"""The migration page: who still needs the bridge, as far as this process has seen."""

import asyncio
import math
import os
import socket
import time
from collections import Counter
from contextlib import suppress
from itertools import starmap
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.registry import JSONRPC
from a2a_bridge.telemetry.stats import CHART_MINUTES, RouteStats, Stats
from a2a_bridge.webhooks.registrations import Registrations

MAX_BARS = 48
_HEALTH_SECONDS = 2

_templates = Environment(
    loader=PackageLoader("a2a_bridge.edge.admin", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_templates.filters["utc"] = lambda at, form="%Y-%m-%d %H:%M:%S": time.strftime(
    form, time.gmtime(at)
)


async def render_page(shown: list[tuple[Route, Registrations]], stats: Stats) -> str:
    stats.recorder.flush()
    now = time.time()
    this_minute = int(now // 60)
    first = max(int(stats.started_at // 60), this_minute + 1 - CHART_MINUTES)
    minutes_a_bar = math.ceil((this_minute + 1 - first) / MAX_BARS)
    starts = range(first, this_minute + 1, minutes_a_bar)
    routes = await asyncio.gather(*starmap(_describe, shown))
    for route in routes:
        route["bars"] = _bars(route["stats"], starts)
    return _templates.get_template("page.html").render(
        routes=routes,
        versions=list(JSONRPC),
        process=f"{os.getpid()} on {socket.gethostname()}",
        started_at=stats.started_at,
        now=now,
        minutes_a_bar=minutes_a_bar,
    )


async def _describe(route: Route, registrations: Registrations) -> dict[str, Any]:
    problem, relays = await asyncio.gather(_problem(route), _count_relays(registrations))
    calls: Counter[str] = Counter()
    for labels, count in route.stats.calls.items():
        calls[labels.caller_version] += count
    return {
        "name": route.name,
        "path": f"{route.prefix}/",
        "agent": route.agent.main,
        "problem": problem,
        "relays": relays,
        "calls": calls,
        "stats": route.stats,
    }


async def _problem(route: Route) -> str:
    """Why the agent cannot be reached at this moment, or blank."""
    try:
        async with asyncio.timeout(_HEALTH_SECONDS):
            await route.agent.check_health()
    except A2AError as error:
        return error.message
    except TimeoutError:
        return f"The agent did not answer within {_HEALTH_SECONDS} s"
    return ""


async def _count_relays(registrations: Registrations) -> int | None:
    with suppress(A2AError):
        return await registrations.count()
    return None


def _bars(stats: RouteStats, starts: range) -> list[tuple[int, Counter[str]]]:
    """Each bar's start in seconds, and its calls by version."""
    bars: list[Counter[str]] = [Counter() for _ in starts]
    for minute, calls in stats.minutes.items():
        if starts.start <= minute < starts.stop:
            bars[(minute - starts.start) // starts.step].update(calls)
    return [(60 * start, calls) for start, calls in zip(starts, bars, strict=True)]
