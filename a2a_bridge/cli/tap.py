"""Show live calls as the caller sent them and as the agent got them, and the answers likewise."""

import asyncio
import json
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import AsyncIterator
from pathlib import Path

import aiohttp
from yarl import URL

from a2a_bridge.cli import flags
from a2a_bridge.cli.tap_views import InOrder, SideBySide
from a2a_bridge.config import ConfigError, host_and_port, load_config
from a2a_bridge.config.values import ANY_HOST
from a2a_bridge.edge.admin.tap.queue import Filters
from a2a_bridge.edge.admin.tap.server import STEPS_TYPE, TAP_PATH
from a2a_bridge.protocol.hub import Json, Operation
from a2a_bridge.telemetry.evidence.wording import printable

_CONNECT_SECONDS = 5
_LONGEST_COMPLAINT = 1000
_LONGEST_LINE = 2**23


class _Failed(Exception):
    """Its text says why there is no tap, or none any longer."""


def add_arguments(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    flags.add_config(source)
    source.add_argument(
        "--admin", type=flags.address, metavar="ADDR", help="the admin listener, with no file"
    )
    only = parser.add_argument_group("filters")
    only.add_argument("--route", default="", metavar="NAME")
    only.add_argument(
        "--operation",
        type=lambda text: text.strip().lower(),
        choices=[*map(str, Operation), "other"],
        metavar="NAME",
        help="as in the log: %(choices)s",
    )
    only.add_argument(
        "--caller", default="", metavar="TEXT", help="a part of its name, User-Agent or address"
    )
    only.add_argument("--task", default="", metavar="ID", help="the id of a task or a context")
    only.add_argument("--failed", action="store_true", help="only calls that end in an error")
    output = parser.add_argument_group("output")
    form = output.add_mutually_exclusive_group()
    form.add_argument("--side-by-side", action="store_true", help="caller left, agent right")
    form.add_argument("--json", action="store_true", help="a line of JSON for each step")
    output.add_argument("--headers", action="store_true", help="show headers too")
    output.add_argument("--count", type=flags.count, metavar="N", help="exit after N calls")


def run(arguments: Namespace) -> int:
    try:
        asyncio.run(_tap(_admin_url(arguments), arguments))
    except _Failed as failure:
        print(f"a2a-bridge: {printable(str(failure), _LONGEST_COMPLAINT)}", file=sys.stderr)
        return 1
    return 0


def _admin_url(arguments: Namespace) -> URL:
    if not (arguments.admin or arguments.config):
        arguments.usage_error("give --config FILE or --admin ADDR")
    address = arguments.admin or load_config(Path(arguments.config)).admin.listen
    if not address:
        raise ConfigError(["admin.listen: is required, since `tap` talks to the admin listener"])
    host, port = host_and_port(address)
    host = ANY_HOST.get(host, host)
    return URL.build(scheme="http", host=host, port=port, path=TAP_PATH)


async def _tap(url: URL, arguments: Namespace) -> None:
    filters = {name: given for name in Filters.model_fields if (given := getattr(arguments, name))}
    kind = SideBySide if arguments.side_by_side else InOrder
    view = kind(shutil.get_terminal_size((160, 24)).columns, shows_headers=arguments.headers)
    calls = 0
    async for step in _steps(url, filters):
        if step["step"] == "open":
            how = "shown" if step["content"] else "masked; `admin: {tap_content: true}` shows it"
            print(f"Tapping {url.authority}. Content is {how}.", file=sys.stderr, flush=True)
        elif arguments.json:
            print(json.dumps(step), flush=True)  # It escapes all that is not plain ASCII.
        elif lines := view.lines(step):
            print(*lines, sep="\n", flush=True)
        calls += step["step"] == "end"
        if calls == arguments.count:
            return


async def _steps(url: URL, filters: Json) -> AsyncIterator[Json]:
    timeout = aiohttp.ClientTimeout(connect=_CONNECT_SECONDS)
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, read_bufsize=_LONGEST_LINE) as session,
            session.post(url, json=filters) as response,
        ):
            if response.content_type == "text/plain":
                raise _Failed(f"{url} answers: {await response.text(errors='replace')}")
            if response.content_type != STEPS_TYPE:
                raise _Failed(f"{url.authority} is not the admin listener of a bridge")
            async for line in response.content:
                yield json.loads(line)
    except (aiohttp.ClientConnectorError, TimeoutError):
        raise _Failed(f"nothing answers at {url.authority}; is the bridge running?") from None
    except aiohttp.ClientError:
        pass
    raise _Failed("the bridge has closed the tap")
