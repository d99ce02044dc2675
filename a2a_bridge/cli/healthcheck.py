"""Exit 0 if the bridge on this machine is alive."""

import os
import socket
import ssl
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path

from a2a_bridge.cli.serve import CONFIG_VARIABLE, one_route
from a2a_bridge.config import Config, ConfigError, host_and_port, load_config

_SECONDS = 3


def add_arguments(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--config", type=Path, metavar="FILE", help=f"default: ${CONFIG_VARIABLE}")
    source.add_argument("--listen", metavar="ADDR", help="the address that `serve` was given")


def run(arguments: Namespace) -> int:
    usual = Path(os.environ.get(CONFIG_VARIABLE, ""))
    path = arguments.config or (usual if usual.is_file() and not arguments.listen else None)
    config = one_route("http://unused", arguments.listen)
    with suppress(ConfigError):  # the bridge goes on serving after a reload that failed
        config = load_config(path) if path else config
    try:
        _ask(config)
    except (OSError, HTTPException) as error:
        print(f"a2a-bridge: not healthy: {error}", file=sys.stderr)
        return 1
    return 0


def _ask(config: Config) -> None:
    host, port = host_and_port(config.admin.listen or config.listen)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    tls = None if config.admin.listen else config.tls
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
