"""Diagnose an agent, and print a route to it that works. Sends no message without --send."""

import asyncio
import re
from argparse import ArgumentParser, Namespace

from a2a_bridge.agent.discovery.diagnosis import Diagnosis, diagnose
from a2a_bridge.agent.scheme_transport import SchemeTransport
from a2a_bridge.agent.via import new_via_entry
from a2a_bridge.cli import check_advice as advice
from a2a_bridge.cli import flags
from a2a_bridge.cli.check_advice import Fault, SuggestedSetting, with_keys
from a2a_bridge.cli.check_text import as_text
from a2a_bridge.cli.check_trial import Trial, try_route
from a2a_bridge.config import Log, load_config
from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.cards import WELL_KNOWN
from a2a_bridge.protocol.hub import Json
from a2a_bridge.telemetry.logs import configure_logging

_MAX_ENDPOINTS = 3
_CARD_PATH = re.compile(rf"({'|'.join(map(re.escape, WELL_KNOWN))})/?(?=\?|$)")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("url", type=flags.url, metavar="URL", help="the agent's base URL")
    parser.add_argument(
        "--card-url",
        type=flags.url_or_path,
        metavar="URL",
        help="where the card is, if not at a well-known path",
    )
    parser.add_argument(
        "--header",
        type=flags.header,
        action="append",
        default=[],
        metavar="'NAME: VALUE'",
        help="send this to the agent; may be repeated",
    )
    parser.add_argument(
        "--send", metavar="TEXT", help="send this message twice: as a call, and as a stream"
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.add_argument("--debug", action="store_true", help="log each probe and plan to stderr")


def run(arguments: Namespace) -> int:
    configure_logging(Log(level="debug" if arguments.debug else "error"))
    report = asyncio.run(_check(arguments))
    print(jsontext.pretty(report) if arguments.json else as_text(report))
    return 0 if report["route"] and not report["own_callers_fail"] else 1


async def _check(arguments: Namespace) -> Json:
    headers = dict(arguments.header)
    route: Json = {"name": "agent", "upstream": _CARD_PATH.sub("", arguments.url)}
    # A config takes `${` for the start of a variable.
    lent = {name: text.replace("${", "$${") for name, text in headers.items()}
    tried = route | {"agent": {"headers": lent}}
    keys = []
    if arguments.card_url:
        keys.append(
            SuggestedSetting("agent.card_url", arguments.card_url, "It is as in --card-url.")
        )
    found = await _diagnose(with_keys(tried, keys))
    if found.card and not (found.speaks or found.wants_credentials):
        found = await _diagnose_at_other_paths(tried, keys, found)
    keys += advice.keys_for(found, lends=bool(headers))
    faults, trial = advice.faults_in_card(found, has_card_url_flag=bool(arguments.card_url)), None
    if found.speaks or (found.wants_credentials and not headers):
        version = found.speaks[0].binding.version if found.speaks else ""
        trial = await try_route(with_keys(tried, keys), version, arguments.send)
        faults += advice.faults_in_answers(trial, version)
    keys += advice.mend_key(faults) + ([advice.headers_key(headers)] if headers else [])
    return _report(route, found, faults, keys, trial)


async def _diagnose(route: Json) -> Diagnosis:
    settings = {"listen": "127.0.0.1:0", "timeouts": {"request": 10}, "routes": [route]}
    config = load_config(settings).routes[0]
    return await diagnose(config, SchemeTransport(config, new_via_entry()))


async def _diagnose_at_other_paths(
    route: Json, keys: list[SuggestedSetting], found: Diagnosis
) -> Diagnosis:
    """The bridge looks only below `upstream`. Where another path answers, its key is added."""
    assert found.card
    for path in advice.paths_in(found.card, route["upstream"])[:_MAX_ENDPOINTS]:
        key = SuggestedSetting(
            "agent.endpoint", path, "The card names this path, which is not below upstream."
        )
        if (again := await _diagnose(with_keys(route, [*keys, key]))).speaks:
            keys.append(key)
            return again
    return found


def _report(
    route: Json,
    found: Diagnosis,
    faults: list[Fault],
    keys: list[SuggestedSetting],
    trial: Trial | None,
) -> Json:
    title = found.card.fields["name"] if found.card else ""
    failing = found.failing_callers()
    own_failure = next((fault.text for fault in faults if fault.fails_callers), "")
    if own_failure:
        own = found.speaks[0].binding
        failing[f"{own.version} over {own.name}"] = own_failure
    works = trial and trial.works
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
        "fails_without_bridge": dict(sorted(failing.items(), reverse=True)),
        "own_callers_fail": bool(own_failure),
        "problems": found.problems + [fault.text for fault in faults if fault.needs_mend],
        "tried": [
            {"caller": trial.caller_binding.version} | one._asdict() for one in trial.attempts
        ]
        if trial
        else [],
        "keys": [key._asdict() for key in keys],
        "route": with_keys(route | {"name": _route_name(title)}, keys) if works else None,
    }


def _route_name(title: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", title.lower())[:40].strip("-")
    return "agent" if name in ("", "healthz", "readyz") else name
