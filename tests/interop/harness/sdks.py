"""The SDKs under test, and the ways to pair them."""

from dataclasses import dataclass
from itertools import product

RPC, REST, GRPC = "JSONRPC", "HTTP+JSON", "GRPC"
BINDINGS = {RPC: "rpc", REST: "rest", GRPC: "grpc"}


@dataclass(frozen=True)
class Sdk:
    name: str  # also the name of its pins
    version: str  # of the protocol
    agent_file: str
    client_file: str

    @property
    def needs_node(self):
        return self.agent_file.endswith(".mjs")


PYTHON_10 = Sdk("python-1.0", "1.0", "agent_10.py", "client_10.py")
PYTHON_03 = Sdk("python-0.3", "0.3", "agent_03.py", "client_03.py")
PYTHON_02 = Sdk("python-0.2", "0.2", "agent_03.py", "client_02.py")
FASTA2A = Sdk("fasta2a", "0.1", "agent_fasta2a.py", "client_fasta2a.py")
JS_10 = Sdk("js-1.0", "1.0", "agent_10.mjs", "client_10.mjs")
JS_03 = Sdk("js-0.3", "0.3", "agent_03.mjs", "client_03.mjs")


@dataclass(frozen=True)
class Peer:
    """A client or an agent: one SDK over one binding."""

    sdk: Sdk
    binding: str

    def __str__(self):
        return f"{self.sdk.name}-{BINDINGS[self.binding]}"


@dataclass(frozen=True)
class Pair:
    client: Peer
    agent: Peer

    def __str__(self):
        return f"{self.client}_to_{self.agent}"


def route_name(agent):
    return str(agent).replace(".", "")


def pairs(clients, agents):
    return [Pair(client, agent) for client, agent in product(clients, agents)]


def peers(*sdks):
    return [Peer(sdk, binding) for sdk, binding in product(sdks, BINDINGS)]


PYTHON_10_RPC, PYTHON_10_REST, PYTHON_10_GRPC = peers(PYTHON_10)
PYTHON_03_RPC, PYTHON_03_REST, PYTHON_03_GRPC = peers(PYTHON_03)
JS_10_RPC, JS_10_REST, JS_10_GRPC = peers(JS_10)
JS_03_RPC, JS_03_REST, JS_03_GRPC = peers(JS_03)

PEERS_10 = peers(PYTHON_10, JS_10)
PEERS_03 = peers(PYTHON_03, JS_03)
OLDER_PEERS = [Peer(PYTHON_02, RPC), Peer(FASTA2A, RPC)]
ALL_PEERS = PEERS_10 + PEERS_03 + OLDER_PEERS

NEW_TO_OLD = pairs(PEERS_10, PEERS_03)
OLD_TO_NEW = pairs(PEERS_03, PEERS_10)


def in_sample(pair):
    """Takes half of the cross-version pairs, and all the rest.

    Each client still meets an agent of each binding, and each agent a client of each.
    """
    if pair not in NEW_TO_OLD + OLD_TO_NEW:
        return True
    places = [list(BINDINGS).index(peer.binding) for peer in (pair.client, pair.agent)]
    return (sum(places) + pair.client.sdk.needs_node + pair.agent.sdk.needs_node) % 2 == 1


def for_pairs(chosen):
    """Runs a test for these pairs, in place of all the cross-version ones."""

    def decorate(test):
        test.pairs = chosen
        return test

    return decorate
