"""The `a2a-bridge` command. Exit codes: 0 fine, 1 the thing checked is faulty, 2 wrong usage."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from a2a_bridge.cli import check, demo, healthcheck, report, schema, serve, tap, translate, validate
from a2a_bridge.config import ConfigError
from a2a_bridge.store import StoreUnusable

_COMMANDS = (serve, demo, check, report, tap, validate, translate, schema, healthcheck)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    # grpcio would write its own lines, in its own format, among those of the log.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    try:
        code = int(arguments.run(arguments))
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # as with `| head`; Python would flush again at exit, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except ConfigError as error:
        source = getattr(arguments, "config", None) or "a2a-bridge"
        print(*(f"{source}: {fault}" for fault in error.faults), sep="\n", file=sys.stderr)
    except StoreUnusable as error:
        print(f"a2a-bridge: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="a2a-bridge",
        description="Makes an A2A agent of one version look native to callers of any other.",
    )
    parser.add_argument(
        "--version", action="version", version=f"%(prog)s {version('a2a-version-bridge')}"
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run, usage_error=command.error)
        module.add_arguments(command)
    return parser
