"""What it adds to a small call to verify its caller, and to keep each task to its owner."""

from argparse import Namespace
from contextlib import ExitStack
from functools import partial

from benchmarks import workloads
from benchmarks.contenders import BRIDGE, Rig
from benchmarks.peers.issuer import Issuer, issuing
from benchmarks.peers.versions import Direction, Json
from benchmarks.processes import Server
from benchmarks.proxies import launch
from benchmarks.report import Report, duration
from benchmarks.rounds import median_cost, ratio_with_range, take_turns

_ROUNDS = 21
_BASELINE = "no auth"
_KEY = "k" * 64


async def run(options: Namespace) -> Report:
    report = Report()
    async with issuing() as issuer:
        for direction in options.directions:
            with launch.agent(direction.agent) as agent, ExitStack() as stack:
                entrants = {
                    name: partial(workloads.small, _rig(stack, direction, agent, *setup))
                    for name, setup in _setups(issuer).items()
                }
                turns = await take_turns(entrants, options.rounds or _ROUNDS)
            report.raw[str(direction)] = turns
            report.add_table(
                f"{direction}: a small call",
                ["Route", "CPU", f"Against {_BASELINE}"],
                [
                    [name, duration(median_cost(own)), ratio_with_range(own, turns[_BASELINE])]
                    for name, own in turns.items()
                ],
            )
    return report


def _setups(issuer: Issuer) -> dict[str, tuple[Json, str]]:
    """Each route's keys, and what its caller presents. With `auth`, ownership is on by default."""
    by_key = {"auth": {"api_keys": {"alice": _KEY}, "api_key_header": "Authorization"}}
    by_token, token = {"auth": {"jwt": issuer.jwt_settings}}, issuer.token("alice")
    toward_agent = {"agent": {"oauth": issuer.oauth_settings, "caller_header": "X-Caller"}}
    return {
        _BASELINE: ({}, _KEY),
        "an API key and ownership": (by_key, _KEY),
        "a JWT and ownership": (by_token, token),
        "the same, with agent.oauth and agent.caller_header": (by_token | toward_agent, token),
    }


def _rig(stack: ExitStack, direction: Direction, agent: Server, route: Json, token: str) -> Rig:
    contender = BRIDGE._replace(launch=partial(launch.bridge, defaults=route))
    rig = stack.enter_context(contender.rig(direction, agent))
    rig.caller.present(token)
    return rig
