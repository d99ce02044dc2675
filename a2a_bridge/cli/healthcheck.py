"""Exit 0 if the bridge on this machine is alive."""

import os
import socket
import ssl
import sys
from argparse import ArgumentParser, Namespace
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path

from a2a_bridge.cli import flags
from a2a_bridge.cli.flags import CONFIG_VARIABLE
from a2a_bridge.config import ConfigError, default_listen, host_and_port, load_config
from a2a_bridge.config.models import ListenerTls
from a2a_bridge.config.values import ANY_HOST

_SECONDS = 3


def add_arguments(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--config", type=Path, metavar="FILE", help=f"default: ${CONFIG_VARIABLE}")
    source.add_argument(
        "--listen", type=flags.address, metavar="ADDR", help="the address that `serve` was given"
    )


def run(arguments: Namespace) -> int:
    try:
        _ask(*_listener(arguments))
    except (OSError, HTTPException, ValueError) as error:
        print(f"a2a-bridge: not healthy: {error}", file=sys.stderr)
        return 1
    return 0


def _listener(arguments: Namespace) -> tuple[str, ListenerTls | None]:
    usual = Path(os.environ.get(CONFIG_VARIABLE, ""))
    path = arguments.config or (usual if usual.is_file() else None)
    if arguments.listen or not path:
        return arguments.listen or default_listen(), None
    try:
        config = load_config(path)
    except ConfigError as error:  # the bridge goes on serving after a reload that failed
        print(f"{path}: {error.faults[0]}; trying {default_listen()}", file=sys.stderr)
        return default_listen(), None
    return (config.admin.listen, None) if config.admin.listen else (config.listen, config.tls)


def _ask(address: str, tls: ListenerTls | None) -> None:
    host, port = host_and_port(address)
    host = ANY_HOST.get(host, host)
    if tls and tls.client_ca_file:
        # With no certificate to show, an open port is all there is to see.
        socket.create_connection((host, port), _SECONDS).close()
        return
    connection = HTTPConnection(host, port, _SECONDS)
    if tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # its certificate bears the public name
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = HTTPSConnection(host, port, timeout=_SECONDS, context=context)
    connection.request("GET", "/healthz")
    status = connection.getresponse().status
    connection.close()
    if status != 200:
        raise HTTPException(f"/healthz answers HTTP {status}")
