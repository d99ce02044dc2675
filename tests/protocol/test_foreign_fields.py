"""A field that means nothing to its sender must mean nothing to its receiver, in any call."""

import copy
from itertools import product

import pytest
import yaml
from pydantic.alias_generators import to_snake

from a2a_bridge.protocol import vocabulary
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Operation
from a2a_bridge.protocol.registry import DIALECTS

FILES = sorted((vocabulary.FOLDER / "examples").glob("*.yaml"))
EXAMPLES = {path.stem: yaml.safe_load(path.read_text()) for path in FILES}
REQUESTS = {name: example for name, example in EXAMPLES.items() if "params" in example}
# What some version defines, among the parameters of some call.
NAMES = [
    *("id", "taskId", "tenant", "sessionId", "message", "configuration", "historyLength", "url"),
    *("pushNotificationConfigId", "pushNotificationConfig", "pushNotification", "token", "config"),
    *("configId", "request", "acceptedOutputModes", "authentication", "pageSize", "pageToken"),
]
# No field has this type, so a reader that takes it does not know the name.
ODD = ["odd", 1]


@pytest.mark.parametrize("example", REQUESTS.values(), ids=REQUESTS)
def test_what_the_senders_dialect_ignores_the_receivers_ignores(example):
    operation, crossed, refused = Operation(example["operation"]), 0, set()
    spellings = {*NAMES, *map(to_snake, NAMES)}
    for source, target, name in product(example["params"], example["params"], spellings):
        params = {name: ODD} | copy.deepcopy(example["params"][source])
        try:
            hub = DIALECTS[source].read_params(operation, params)
        except Malformed:
            continue
        written = DIALECTS[target].write_params(operation, hub, KnownIds())
        try:
            DIALECTS[target].read_params(operation, written)
            crossed += 1
        except Malformed:
            refused.add((source, target, name))
    assert refused == set()
    assert crossed > len(spellings)
