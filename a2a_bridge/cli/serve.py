"""Run the proxy."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import uvloop

from a2a_bridge.app import lifecycle
from a2a_bridge.app.tuning import tune_process
from a2a_bridge.cli import flags
from a2a_bridge.config import Config, load_config
from a2a_bridge.telemetry.logs import configure_logging


def add_arguments(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    flags.add_config(source)
    source.add_argument(
        "--upstream", type=flags.url, metavar="URL", help="serve this one agent at /, with no file"
    )
    parser.add_argument(
        "--listen",
        type=flags.address,
        metavar="ADDR",
        help="with --upstream; default 127.0.0.1:8080",
    )


def run(arguments: Namespace) -> int:
    # `main` names this file in its faults.
    path = arguments.config = None if arguments.upstream else _config_path(arguments)
    config = load_config(path) if path else _one_route(arguments.upstream, arguments.listen)
    configure_logging(config.log)
    tune_process()
    uvloop.run(lifecycle.serve(config, path))
    return 0


def _one_route(upstream: str, listen: str | None) -> Config:
    route = {"name": "agent", "path": "/", "upstream": upstream}
    return load_config({"listen": listen, "routes": [route]})


def _config_path(arguments: Namespace) -> Path:
    if arguments.listen:
        arguments.usage_error("--listen goes with --upstream; a config file has its own `listen`")
    if not arguments.config:
        arguments.usage_error("give --config FILE or --upstream URL")
    return Path(arguments.config)
