"""Real clients that know only the bridge's URL, with tokens from a real OAuth server.

The route `front` verifies them, and calls the route `guarded` with a token of its own. That one
stands for an agent that wants OAuth, and has a real agent behind it.
"""

import json
import subprocess

import pytest

from tests.support.process import BridgeProcess, free_port, is_listening, wait_until

from .harness import environments
from .harness.driver import SdkError
from .harness.listeners import GrpcTarget
from .harness.sdks import PEERS_03, PEERS_10, PYTHON_03, PYTHON_03_RPC, Sdk

OIDC_PROVIDER = Sdk("oidc-provider", "", "issuer.mjs", "")
CLIENTS = {
    "reports": {"secret": "secret-of-reports", "audience": "urn:front"},
    "bridge": {"secret": "a secret+with/every:kind%", "audience": "urn:guarded"},
    "stranger": {"secret": "secret-of-stranger", "audience": "urn:elsewhere"},
}
KEY = "key-of-ops"
# The Python 0.3 client runs interceptors only on JSON-RPC, so elsewhere it cannot act on a card.
CAPABLE = [one for one in PEERS_10 + PEERS_03 if one.sdk != PYTHON_03 or one == PYTHON_03_RPC]


@pytest.fixture(scope="module")
def issuer(scratch):
    port = free_port()
    command = environments.command(OIDC_PROVIDER, OIDC_PROVIDER.agent_file, scratch)
    with (scratch / "issuer.log").open("w") as log:
        process = subprocess.Popen([*command, str(port), json.dumps(CLIENTS)], stderr=log)
    try:
        wait_until(lambda: is_listening(port), "the issuer")
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def front(scratch, issuer, agent_url):
    bridge = BridgeProcess(scratch / "signing-in", {})
    address = f"127.0.0.1:{free_port()}"
    own = {"client_id": "bridge", "client_secret": CLIENTS["bridge"]["secret"], "scope": "call"}
    routes = [
        {
            "name": "front",
            "upstream": f"{bridge.url}/guarded",
            "grpc": {"listen": address},
            "auth": {"api_keys": {"ops": KEY}, "api_key_header": "X-Ops-Key"},
            "agent": {"oauth": own | {"token_url": f"{issuer}/token"}, "version": "0.3"},
        },
        {
            "name": "guarded",
            "upstream": agent_url(PYTHON_03_RPC),
            "auth": {"jwt": {"audience": "urn:guarded"}},
        },
    ]
    defaults = {"auth": {"jwt": {"issuer": issuer, "audience": "urn:front"}}}
    bridge.configure({"defaults": defaults, "routes": routes})
    with bridge:
        wait_until(lambda: bridge.logged("serving"), "the gRPC listener")
        yield f"{bridge.url}/front/", GrpcTarget(address, None)


def as_client(name):
    return {"client": [name, CLIENTS[name]["secret"]]}


def send(caller, held):
    caller.headers = {}
    params = caller.send_params("start; complete") | {"held": held}
    [reply] = caller.events("send_signed_in", params)
    return reply


@pytest.mark.parametrize("client", CAPABLE, ids=str)
def test_a_client_signs_in_from_the_card_alone(connect, front, client):
    caller = connect(client, *front)

    assert send(caller, as_client("reports")).state == "completed"
    assert send(caller, {"key": KEY}).state == "completed"
    for held in (as_client("stranger"), {"key": "a wrong key"}):
        with pytest.raises(SdkError, match=r"401|another audience|not valid"):
            send(caller, held)
