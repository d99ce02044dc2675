"""The SDKs under test, and the ways to pair them."""

from dataclasses import dataclass
from itertools import product

RPC, REST = "JSONRPC", "HTTP+JSON"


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
        return f"{self.sdk.name}-{'rpc' if self.binding == RPC else 'rest'}"


@dataclass(frozen=True)
class Pair:
    client: Peer
    agent: Peer

    def __str__(self):
        return f"{self.client}_to_{self.agent}"


def pairs(clients, agents):
    return [Pair(client, agent) for client, agent in product(clients, agents)]


PYTHON_10_RPC, PYTHON_10_REST = Peer(PYTHON_10, RPC), Peer(PYTHON_10, REST)
PYTHON_03_RPC, PYTHON_03_REST = Peer(PYTHON_03, RPC), Peer(PYTHON_03, REST)
JS_10_RPC, JS_10_REST = Peer(JS_10, RPC), Peer(JS_10, REST)
JS_03_RPC, JS_03_REST = Peer(JS_03, RPC), Peer(JS_03, REST)

PEERS_10 = [PYTHON_10_RPC, PYTHON_10_REST, JS_10_RPC, JS_10_REST]
PEERS_03 = [PYTHON_03_RPC, PYTHON_03_REST, JS_03_RPC, JS_03_REST]
OLDER_PEERS = [Peer(PYTHON_02, RPC), Peer(FASTA2A, RPC)]
ALL_PEERS = PEERS_10 + PEERS_03 + OLDER_PEERS

NEW_TO_OLD = pairs(PEERS_10, PEERS_03)
OLD_TO_NEW = pairs(PEERS_03, PEERS_10)


def for_pairs(chosen):
    """Runs a test for these pairs, in place of all the cross-version ones."""

    def decorate(test):
        test.pairs = chosen
        return test

    return decorate
