"""Runs an agent as a child process, and describes the bridge's route to it."""

import json
import socket
import subprocess
from functools import cached_property

from . import cards, environments
from .listeners import GrpcTarget
from .plain_http import fetch, fetch_json
from .sdks import GRPC, route_name

# gRPC cannot inherit a socket. The agent takes any port, and puts it in its cards in place of this.
ANY_PORT = "127.0.0.1:0"


class AgentProcess:
    def __init__(self, peer, scratch):
        self.peer = peer
        self.log_file = scratch / f"agent-{peer}.log"
        command = environments.command(peer.sdk, peer.sdk.agent_file, scratch)
        # The agent inherits a socket that already listens: nobody can take its port, and early
        # calls wait until it has started.
        with socket.create_server(("127.0.0.1", 0)) as listener, self.log_file.open("w") as log:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
            command += self.flags(listener.fileno())
            self.process = subprocess.Popen(
                command, pass_fds=[listener.fileno()], stdout=log, stderr=log
            )

    def flags(self, descriptor):
        url = ANY_PORT if self.peer.binding == GRPC else self.url
        return [
            f"--socket={descriptor}",
            f"--binding={self.peer.binding}",
            f"--card={json.dumps(cards.card(self.peer, url, ['public']))}",
            f"--extended-card={json.dumps(cards.card(self.peer, url, ['public', 'secret']))}",
        ]

    def wait_until_ready(self):
        try:
            fetch(self.url, seconds=180)  # They all start at once, beside other tests.
        except OSError as error:
            raise AssertionError(f"{self.peer} is down:\n{self.log_file.read_text()}") from error

    @cached_property
    def grpc_target(self):
        if self.peer.binding != GRPC:
            return None
        card = fetch_json(f"{self.url}.well-known/agent-card.json")
        [interface] = card.get("supportedInterfaces", [card])
        return GrpcTarget(interface["url"], interface.get("tenant"))

    def route(self):
        return {"name": route_name(self.peer), "upstream": self.url}

    def close(self):
        self.process.kill()
        self.process.wait()


def route_url(bridge, pair):
    return f"{bridge.url}/{route_name(pair.agent)}/"
