"""Say for each route whether it still needs the bridge, and for whom. The bridge need not run."""

import asyncio
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from a2a_bridge.app.reports import read_reports, report_without_store
from a2a_bridge.cli import flags
from a2a_bridge.config import Config, Log, load_config
from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Json
from a2a_bridge.store import Storage, StoreUnusable
from a2a_bridge.telemetry.evidence.model import MAX_CLIENTS, Evidence, Failure
from a2a_bridge.telemetry.evidence.report import Instance, RouteReport
from a2a_bridge.telemetry.evidence.traffic import Traffic, traffic_of
from a2a_bridge.telemetry.evidence.wording import (
    ago,
    counted,
    failure_explanation,
    failure_title,
    format_protocols,
    utc,
)
from a2a_bridge.telemetry.logs import configure_logging

_MAX_ROWS = 10


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_config(parser)
    parser.add_argument("--route", metavar="NAME", help="only this one")
    parser.add_argument("--json", action="store_true", help="for a script, with no list cut short")


def run(arguments: Namespace) -> int:
    if not arguments.config:
        arguments.usage_error("give --config FILE")
    config = load_config(Path(arguments.config))
    names = [route.name for route in config.routes]
    if arguments.route and arguments.route not in names:
        arguments.usage_error(f"--route: the config has no route {arguments.route!r}")
    configure_logging(Log(level="error"))
    reports, strays = asyncio.run(_read(config, arguments.route))
    if arguments.json:
        print(jsontext.pretty({"routes": list(map(_json, reports)), "unconfigured_routes": strays}))
        return 0
    blocks = ["\n".join(_lines(report, time.time())) for report in reports]
    blocks += [
        f"{name}: not in the config, but the store holds live tasks or webhooks of it"
        for name in strays
    ]
    print(*blocks, sep="\n\n")
    return 0


async def _read(config: Config, only: str | None) -> tuple[list[RouteReport], list[str]]:
    routes = [route for route in config.routes if not only or route.name == only]
    if not Storage.exists(config):
        why = f"No bridge has run with the state_dir {config.state_dir}."
        return [report_without_store(config, route, Evidence(), why) for route in routes], []
    state = await Storage.open(config, serves=False)
    try:
        strays = await state.other_routes([route.name for route in config.routes])
        return await read_reports(config, routes, state, counts_tasks=True), strays
    except A2AError as error:
        raise StoreUnusable(f"the store cannot be read: {error.cause}") from None
    finally:
        await state.close()


def _lines(route: RouteReport, now: float) -> Iterator[str]:
    yield f"{route.name}: {route.verdict.replace('_', ' ')}"
    yield f"  {route.reason}"
    yield f"  Health: {route.health}. {route.health_reason}"
    for instance in route.instances:
        yield f"  Agent: {_instance_line(instance, now)}"
    week = route.week
    yield f"  Calls in 7 days: {week.calls:,}, of which {week.needed.total():,} needed the bridge"
    if week.webhooks:
        yield "  Webhooks: " + ", ".join(f"{n:,} {what}" for what, n in week.webhooks.items())
    if route.clients:
        yield "  Clients that would break without it:"
    for client in route.clients[:_MAX_ROWS]:
        calls = counted(client.calls, "call") if client.bindings else "card only"
        speaks = format_protocols(client.version, client.bindings)
        yield f"    {client.name}: {speaks}, {calls}, {ago(client.last_call, now)}; {client.why}"
    yield from _omitted(len(route.clients))
    if (unnamed := route.unnamed_clients).clients:
        others = f"{counted(unnamed.clients, 'other')} with {counted(unnamed.calls, 'call')}"
        yield f"    and up to {others}, whose names are gone, since a route keeps {MAX_CLIENTS:,}"
    if route.failures:
        yield "  Failures:"
    for failure in route.failures[:_MAX_ROWS]:
        yield from _failure_lines(failure, now)
    yield from _omitted(len(route.failures))


def _omitted(rows: int) -> Iterator[str]:
    if rows > _MAX_ROWS:
        yield f"    and {rows - _MAX_ROWS:,} more, which --json lists"


def _instance_line(instance: Instance, now: float) -> str:
    check = instance.check
    facts = [
        check.url,
        *(format_protocols(version, [binding]) for version, binding in check.speaks),
    ]
    if instance.live_tasks is not None:
        facts += [f"weight {instance.weight}", counted(instance.live_tasks, "live task")]
        facts += [f"{instance.paused_tasks:,} of them paused"] if instance.paused_tasks else []
    state = f"{check.problem or 'Answered'} ({ago(check.checked_at, now)})"
    return f"{', '.join(facts)}. {state if check.checked_at else 'Not checked yet'}"


def _failure_lines(failure: Failure, now: float) -> Iterator[str]:
    times = counted(failure.count, "time")
    yield f"    {failure_title(failure)}, {times}: {failure_explanation(failure)}"
    about = {"from": failure.client, "task": failure.task_id, "trace": failure.trace_id}
    facts = [f"{label} {value}" for label, value in about.items() if value]
    yield "      " + ", ".join([f"latest {ago(failure.last_at, now)}", *facts])


def _json(route: RouteReport) -> Json:
    return {
        "name": route.name,
        "path": route.path,
        "verdict": route.verdict,
        "reason": route.reason,
        "health": route.health,
        "health_reason": route.health_reason,
        "duties": route.live_dependencies.duties,
        "clients": [_timed(asdict(one), "last_call") for one in route.clients],
        "clients_cut": asdict(route.unnamed_clients),
        "instances": list(map(_instance_json, route.instances)),
        "replicas": [one.name for one in route.replicas],
        "open_calls": route.open_calls,
        "relays": route.live_dependencies.registrations,
        "waiting_notifications": route.live_dependencies.waiting_notifications,
        "traffic": _traffic_json(route.week),
        "periods": {
            utc(at): _traffic_json(traffic_of([route.periods[at]])) for at in sorted(route.periods)
        },
        "failures": [_timed(asdict(one), "last_at") for one in route.failures],
    }


def _instance_json(instance: Instance) -> Json:
    check = _timed(asdict(instance.check), "checked_at")
    check["speaks"] = [{"version": one[0], "binding": one[1]} for one in instance.check.speaks]
    return check | {name: value for name, value in asdict(instance).items() if name != "check"}


def _traffic_json(traffic: Traffic) -> Json:
    return {
        "calls": traffic.calls,
        "native": traffic.native,
        "needed": traffic.needed,
        "errors": traffic.errors,
        "faults": traffic.server_errors,
        "junk": traffic.junk,
        "webhooks": traffic.webhooks,
    }


def _timed(row: Json, key: str) -> Json:
    return row | {key: utc(row[key]) if row[key] else None}
