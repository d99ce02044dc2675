"""Runs the real `a2a-bridge serve` as a child process."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import yaml


def _own_ports():
    """The kernel gives out ports from 32768, and could give one away before its server starts.

    So these lie below that, and no two of pytest's workers have one in common.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = range(10_000 + worker, 32_768, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
    return islice(cycle(ports), os.getpid() * 101 % len(ports), None)  # Two runs start apart.


_PORTS = _own_ports()


def free_port():
    for port in islice(_PORTS, 1000):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no port is free")


def wait_until(condition, what, seconds=20):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return outcome


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class BridgeProcess:
    """A bridge with its config, state and log in `folder`. It can be stopped and started again."""

    def __init__(self, folder, config):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.config_file = self.folder / "bridge.yaml"
        self.log_file = self.folder / "bridge.log"
        self.configure(config)

    def configure(self, config):
        defaults = {
            "listen": f"127.0.0.1:{self.port}",
            "state_dir": "state",
            # Webhooks in tests go to loopback, and nowhere else.
            "push": {"allow_hosts": ["127.0.0.1"], "allow_public": False},
        }
        draft = self.config_file.with_suffix(".new")
        draft.write_text(yaml.safe_dump(defaults | config))
        draft.replace(self.config_file)

    def start(self):
        command = [sys.executable, "-m", "a2a_bridge", "serve", "--config", self.config_file]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(
            lambda: is_listening(self.port) or self.process.poll() is not None, "the bridge", 60
        )
        assert self.process.poll() is None, self.log
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(40)

    @property
    def log(self):
        return self.log_from(0)

    def log_from(self, offset):
        """Whole lines only, since a read may meet the bridge in the middle of a write."""
        with self.log_file.open("rb") as file:
            file.seek(offset)
            written = file.read()
        return written[: written.rfind(b"\n") + 1].decode()

    def memory(self, field="VmRSS"):
        """In bytes. It works on Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.partition(f"{field}:")[2].split()[0])

    def logged(self, event):
        lines = (json.loads(line) for line in self.log.splitlines() if line.startswith("{"))
        return [line for line in lines if line["event"] == event]

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        assert "Traceback" not in self.log, self.log
