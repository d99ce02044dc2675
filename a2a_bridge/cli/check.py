"""Diagnose an agent: what it claims, what it speaks, and who cannot call it. Sends no message."""

import asyncio
import re
from argparse import ArgumentParser, Namespace
from typing import Any

from a2a_bridge.agent.discovery.diagnosis import Diagnosis, diagnose
from a2a_bridge.agent.http.transport import HttpTransport
from a2a_bridge.agent.via import new_via_entry
from a2a_bridge.cli import flags
from a2a_bridge.config import RouteConfig, load_config
from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.cards import WELL_KNOWN


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("url", type=flags.url, metavar="URL", help="the agent's base URL")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(arguments: Namespace) -> int:
    route = _route_to(arguments.url)
    found = asyncio.run(_diagnose(route))
    report = _report(route, found)
    print(jsontext.pretty(report) if arguments.json else _as_text(report))
    return 0 if found.speaks or found.wants_credentials else 1


async def _diagnose(route: RouteConfig) -> Diagnosis:
    return await diagnose(route, HttpTransport(route, new_via_entry()))


def _route_to(url: str) -> RouteConfig:
    for name in WELL_KNOWN:
        url = url.removesuffix(name)
    route = {"name": "agent", "upstream": url, "timeouts": {"request": 10}}
    return load_config({"routes": [route]}).routes[0]


def _report(route: RouteConfig, found: Diagnosis) -> dict[str, Any]:
    title = found.card.about["name"] if found.card else ""
    name = re.sub(r"[^a-z0-9]+", "-", title.lower())[:40].strip("-") or "agent"
    return {
        "name": title,
        "card_url": found.card_url,
        "claims": [
            {"version": one.version or "unstated", "binding": one.binding, "url": one.url}
            for one in (found.card.interfaces if found.card else ())
        ],
        "speaks": [
            {
                "version": client.binding.version,
                "binding": client.binding.name,
                "url": str(client.endpoint),
            }
            for client in found.speaks
        ],
        "fails_without_bridge": found.failing_callers(),
        "problems": found.problems,
        "route": {"name": name, "upstream": route.url},
    }


def _as_text(report: dict[str, Any]) -> str:
    def interfaces(key: str) -> list[str]:
        return [f"{one['version']} over {one['binding']} at {one['url']}" for one in report[key]]

    failing = [f"{caller}: {why}" for caller, why in report["fails_without_bridge"].items()]
    rows = {
        "Agent": [report["name"]] if report["name"] else [],
        "Card": [report["card_url"] or "none found"],
        "Claims": interfaces("claims"),
        "Speaks": interfaces("speaks") or ["nothing that could be confirmed"],
        "Problems": report["problems"],
        "Fail today": failing,
    }
    lines = [
        f"{'' if position else label:<12}{_printable(text)}"
        for label, texts in rows.items()
        for position, text in enumerate(texts)
    ]
    if report["speaks"] or report["card_url"]:
        route = report["route"]
        lines += ["", "routes:", f"  - name: {route['name']}", f"    upstream: {route['upstream']}"]
    return "\n".join(lines)


def _printable(text: str) -> str:
    """A card is a stranger's text, and must not steer the terminal."""
    return "".join(char if char.isprintable() else "?" for char in text[:300])
