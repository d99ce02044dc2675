"""Writes the report of `check` for a person. It ends in a config, if the route has worked."""

import json
import re
import textwrap
from typing import Any

from a2a_bridge.protocol.hub import Json
from a2a_bridge.telemetry.evidence.wording import printable

_LONGEST_TEXT = 400
_PLAIN_SCALAR = re.compile(r"(?!null$)[A-Za-z/][\w./:+-]*(?<!:)", re.ASCII | re.IGNORECASE)


def as_text(report: Json) -> str:
    def interfaces(key: str) -> list[str]:
        return [f"{one['version']} over {one['binding']} at {one['url']}" for one in report[key]]

    route, keys = report["route"], report["keys"]
    to_try = [key for key in keys if "." in key["name"] and not (route or key["is_set"])]
    rows = {
        "Agent": [report["name"]] if report["name"] else [],
        "Card": [report["card_url"] or "none found"],
        "Claims": interfaces("claims"),
        "Speaks": interfaces("speaks") or ["nothing that could be confirmed"],
        "Problems": report["problems"],
        "Fail today": [f"{who}: {why}" for who, why in report["fails_without_bridge"].items()],
        "Bridged": [
            f"{one['caller']} {one['name']}: {'' if one['works'] else 'FAILS: '}{one['outcome']}"
            for one in report["tried"]
        ],
        "Route": [] if route else ["none was found that works"],
        "To try": [f"{key['name']}: {key['why']}" for key in to_try],
    }
    lines = [
        f"{'' if position else label:<12}{printable(text, _LONGEST_TEXT)}"
        for label, texts in rows.items()
        for position, text in enumerate(texts)
    ]
    return "\n".join(lines + (["", *_config(route, keys)] if route else []))


def _config(route: Json, keys: list[Json]) -> list[str]:
    lines, is_in_agent = [f"upstream: {_yaml(route['upstream'])}"], False
    for key in sorted(keys, key=lambda key: "." in key["name"]):
        section, _, name = key["name"].rpartition(".")
        if section and not is_in_agent:
            lines, is_in_agent = [*lines, f"{section}:"], True
        block = [f"# {line}" for line in textwrap.wrap(key["why"], 90)]
        block += [line if key["is_set"] else f"# {line}" for line in _member(name, key["value"])]
        lines += [f"  {line}" if section else line for line in block]
    return ["routes:", f"  - name: {_yaml(route['name'])}", *(f"    {line}" for line in lines)]


def _member(name: str, value: Any) -> list[str]:
    if not isinstance(value, dict):
        return [f"{_yaml(name)}: {_yaml(value)}"]
    inner = (line for member in value.items() for line in _member(*member))
    return [f"{_yaml(name)}:", *(f"  {line}" for line in inner)]


def _yaml(value: Any) -> str:
    """Any JSON is YAML, so that serves for whatever needs quotes. It also escapes a card's text."""
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    return value if isinstance(value, str) and _PLAIN_SCALAR.fullmatch(value) else json.dumps(value)
