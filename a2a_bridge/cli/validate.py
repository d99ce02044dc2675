"""Check a config file, offline, and report every fault in it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from a2a_bridge.config import load_config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", required=True)


def run(arguments: Namespace) -> int:
    config = load_config(arguments.config)
    print("The config is valid.")
    for route in config.routes:
        upstream = ", ".join(f"{one.display_url} (weight {one.weight})" for one in route.instances)
        upstream = upstream or route.url.partition("?")[0]
        print(f"  {route.name}: {route.prefix}/ -> {upstream} (offers {', '.join(route.versions)})")
    return 0
