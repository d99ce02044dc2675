"""The Go SDKs under test: how their clients are built and run, and whom they call."""

import shutil
import subprocess
import threading
from pathlib import Path

from tests.interop.harness.caller import Caller
from tests.interop.harness.driver import Driver
from tests.interop.harness.sdks import GRPC, PEERS_03, PEERS_10, REST, RPC, Peer, Sdk, pairs

HERE = Path(__file__).parent

GO_10 = Sdk("go-1.0", "1.0", agent_file="", client_file="client_10")
GO_03 = Sdk("go-0.3", "0.3", agent_file="", client_file="client_03")


def over_http(peers):
    return [peer for peer in peers if peer.binding != GRPC]


PAIRS = [
    *pairs([Peer(GO_10, RPC), Peer(GO_10, REST)], over_http(PEERS_03)),
    *pairs([Peer(GO_03, RPC)], over_http(PEERS_10)),
]


def build(sdk, scratch):
    """Builds a copy, because Go adds the SDK's own dependencies to go.mod and writes go.sum."""
    folder = shutil.copytree(HERE / sdk.client_file, scratch / sdk.name)
    shutil.copy(HERE / "driving.go", folder)
    command = ["go", "build", "-mod=mod", "-buildvcs=false", "-o", "client", "."]
    outcome = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert outcome.returncode == 0, f"The {sdk.name} client did not build:\n{outcome.stderr}"
    return folder / "client"


class GoDriver(Driver):
    def __init__(self, sdk, scratch):
        self.log_file = scratch / f"client-{sdk.name}.log"
        self.inboxes = []
        program = build(sdk, scratch)
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )
        self.sorter = threading.Thread(target=self.sort_lines, daemon=True)
        self.sorter.start()


class GoCaller(Caller):
    def check_request(self, request):
        """Unlike the other 1.0 clients, Go names no version when it fetches the card."""
        if request["url"] != f"{self.url}.well-known/agent-card.json":
            super().check_request(request)
