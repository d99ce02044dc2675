"""Starts the agent, the contenders and Redis, each on a free loopback port."""

import json
import os
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from string import Template

from benchmarks.peers.versions import Json, Version
from benchmarks.processes import (
    HOST,
    LOAD_CORE,
    PROXY_CORE,
    Server,
    free_port,
    scratch,
    serving,
    wait_until_listening,
)
from benchmarks.proxies.sdk_environment import sdk_python

Runner = Sequence[object]  # the words of a command that come before a module's name
PYTHON: Runner = (sys.executable, "-m")


@contextmanager
def agent(version: Version) -> Iterator[Server]:
    with _module(PYTHON, "benchmarks.peers.agent", LOAD_CORE, version.name) as server:
        yield server


@contextmanager
def floor(upstream: Server, runner: Runner = PYTHON) -> Iterator[Server]:
    with _module(runner, "benchmarks.proxies.floor", PROXY_CORE, url(upstream)) as server:
        yield server


@contextmanager
def grpc_agent(version: Version) -> Iterator[Server]:
    port, name = free_port(), "benchmarks.peers.grpc_agent"
    with _module(PYTHON, name, LOAD_CORE, version.name, port) as server:
        yield replace(server, grpc_port=port)


@contextmanager
def grpc_floor(upstream: Server, runner: Runner = PYTHON) -> Iterator[Server]:
    address = f"{HOST}:{upstream.grpc_port}"
    with _module(runner, "benchmarks.proxies.grpc_floor", PROXY_CORE, address) as server:
        yield replace(server, grpc_port=server.port)


@contextmanager
def grpc_bridge(upstream: Server, runner: Runner = PYTHON, **settings: object) -> Iterator[Server]:
    port = free_port()
    with bridge(upstream, runner, grpc={"listen": f"{HOST}:{port}"}, **settings) as server:
        wait_until_listening(server, port)
        yield replace(server, grpc_port=port)


@contextmanager
def sdk(upstream: Server) -> Iterator[Server]:
    runner = sdk_python(), "-m"
    with _module(runner, "benchmarks.proxies.sdk", PROXY_CORE, url(upstream)) as server:
        yield server


@contextmanager
def nginx(upstream: Server) -> Iterator[Server]:
    port, template = free_port(), Template(Path(__file__).with_name("nginx.conf").read_text())
    config = template.substitute(listen=f"{HOST}:{port}", agent=f"{HOST}:{upstream.port}")
    program = shutil.which("nginx") or "/usr/sbin/nginx"  # Debian has it on root's PATH only
    with scratch() as folder:
        (folder / "nginx.conf").write_text(config)
        command = [program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        with serving(command, port, folder, PROXY_CORE) as server:
            yield server


@contextmanager
def bridge(
    upstream: Server, runner: Runner = PYTHON, port: int = 0, **settings: object
) -> Iterator[Server]:
    """The default config, with an admin listener so that metrics are kept."""
    port = port or free_port()
    config = {
        "listen": f"{HOST}:{port}",
        "admin": {"listen": f"{HOST}:{free_port()}"},
        "state_dir": "state",
        "routes": [{"name": "agent", "path": "/", "upstream": url(upstream)}],
    }
    with scratch() as folder:
        file = _write_config(folder, config | settings)
        command = [*runner, "a2a_bridge", "serve", "--config", file]
        with serving(command, port, folder, PROXY_CORE) as server:
            yield server


def reconfigure(bridge: Server, **settings: object) -> None:
    config = json.loads((bridge.folder / "bridge.yaml").read_text())
    _write_config(bridge.folder, config | settings)
    os.kill(bridge.pid, signal.SIGHUP)


@contextmanager
def redis() -> Iterator[Server]:
    port = free_port()
    with scratch() as folder:
        command = ["redis-server", "--bind", HOST, "--port", port, "--dir", folder, "--save", ""]
        with serving(command, port, folder, LOAD_CORE) as server:
            yield server


def redis_url(server: Server, database: int = 0) -> str:
    return f"redis://{HOST}:{server.port}/{database}"


def url(server: Server) -> str:
    return f"http://{HOST}:{server.port}"


def _write_config(folder: Path, config: Json) -> Path:
    draft = folder / "draft.yaml"
    draft.write_text(json.dumps(config))  # JSON is YAML
    return draft.replace(folder / "bridge.yaml")


@contextmanager
def _module(runner: Runner, name: str, core: int, *arguments: object) -> Iterator[Server]:
    port = free_port()
    command = [*runner, name, port, *arguments]
    with scratch() as folder, serving(command, port, folder, core) as server:
        yield server
