"""Run the proxy."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

import uvloop

from a2a_bridge.config import Config, ConfigError, load_config
from a2a_bridge.server import lifecycle
from a2a_bridge.server.logs import configure_logging
from a2a_bridge.server.tuning import tune_process

CONFIG_VARIABLE = "A2A_BRIDGE_CONFIG"


def add_arguments(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--config",
        default=os.environ.get(CONFIG_VARIABLE),
        metavar="FILE",
        help=f"default: ${CONFIG_VARIABLE}",
    )
    source.add_argument("--upstream", metavar="URL", help="serve this one agent at /, with no file")
    parser.add_argument("--listen", metavar="ADDR", help="with --upstream; default 127.0.0.1:8080")


def run(arguments: Namespace) -> int:
    path = None if arguments.upstream else _config_path(arguments)
    config = load_config(path) if path else _config_from_flags(arguments)
    configure_logging(config.log)
    tune_process()
    uvloop.run(lifecycle.serve(config, path))
    return 0


def one_route(upstream: str, listen: str | None = None) -> Config:
    route = {"name": "agent", "path": "/", "upstream": upstream}
    return load_config({"listen": listen, "routes": [route]})


def _config_path(arguments: Namespace) -> Path:
    if arguments.listen:
        arguments.usage_error("--listen goes with --upstream; a config file has its own `listen`")
    if not arguments.config:
        arguments.usage_error("give --config FILE or --upstream URL")
    return Path(arguments.config)


def _config_from_flags(arguments: Namespace) -> Config:
    try:
        return one_route(arguments.upstream, arguments.listen)
    except ConfigError as error:
        faults = (f"--{fault.removeprefix('routes[0].')}" for fault in error.faults)
        arguments.usage_error("; ".join(faults))
        raise
