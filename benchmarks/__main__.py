"""Measures the bridge. Prints Markdown, and saves the raw figures under .cache/benchmarks/."""

import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Collection
from pathlib import Path

import uvloop

from benchmarks.contenders import CONTENDERS
from benchmarks.parts import (
    callers,
    following,
    grpc,
    index,
    memory,
    profile,
    ratios,
    replicas,
    scale,
    soak,
    stages,
    stall,
    streams,
    webhooks,
)
from benchmarks.peers.versions import DIRECTIONS
from benchmarks.processes import CHECKOUT, prepare_to_load
from benchmarks.report import machine

PARTS = {
    "ratios": ratios,
    "grpc": grpc,
    "profile": profile,
    "stages": stages,
    "scale": scale,
    "replicas": replicas,
    "callers": callers,
    "index": index,
    "following": following,
    "webhooks": webhooks,
    "memory": memory,
    "stall": stall,
    "streams": streams,
    "soak": soak,
}
GROUPS = {"endurance": ["memory", "stall", "streams", "soak"], "all": list(PARTS)}


def main() -> int:
    options = _parser().parse_args()
    options.directions = [DIRECTIONS[name] for name in options.directions]
    prepare_to_load()
    print(machine())
    names = [name for chosen in options.parts for name in GROUPS.get(chosen, [chosen])]
    faults = [fault for name in names for fault in _run(name, options)]
    return 1 if faults else 0


def _run(name: str, options: Namespace) -> list[str]:
    print(f"\n## {name}\n", flush=True)
    start = time.monotonic()
    report = uvloop.run(PARTS[name].run(options))
    file = report.save(name).relative_to(CHECKOUT)
    print(f"{report.markdown()}\n\nTook {time.monotonic() - start:.0f} s. Raw figures: {file}")
    return report.faults


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=_list_of_parts(),
        formatter_class=RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", type=_part, default=["ratios"], metavar="PART", help="default: ratios")
    _add_selection(parser, "--workloads", ratios.WORKLOADS, "for ratios")
    _add_selection(parser, "--contenders", CONTENDERS, "for ratios; the floor always runs")
    _add_selection(parser, "--directions", DIRECTIONS, "forward is a 1.0 caller of a 0.3 agent")
    add("--rounds", type=_count, metavar="N", help="default: what suits each workload")
    add("--plot", type=Path, metavar="FILE", help="draw the ratios as .svg or .png (matplotlib)")
    add("--tasks", type=_count, default=10**6, metavar="N", help="for index; default: a million")
    add("--minutes", type=_count, default=10, metavar="N", help="for soak; default: 10")
    return parser


def _add_selection(parser: ArgumentParser, flag: str, names: Collection[str], note: str) -> None:
    text = f"any of {', '.join(names)} ({note}); default: all"
    parser.add_argument(flag, nargs="+", choices=names, default=[*names], metavar="NAME", help=text)


def _list_of_parts() -> str:
    summaries = {name: (part.__doc__ or "").splitlines()[0] for name, part in PARTS.items()}
    summaries |= {name: ", ".join(members) for name, members in GROUPS.items()}
    return "\n".join(["parts:", *(f"  {name:11}{text}" for name, text in summaries.items())])


def _part(name: str) -> str:
    if name not in PARTS and name not in GROUPS:
        raise ArgumentTypeError(f"{name!r} is not one of {', '.join([*PARTS, *GROUPS])}")
    return name


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
