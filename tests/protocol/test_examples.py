"""Each example in `mappings/examples`, from every dialect into every other."""

import copy
from itertools import product

import pytest
import yaml

from a2a_bridge.protocol import vocabulary
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.hub import Operation
from a2a_bridge.protocol.registry import DIALECTS


def cases():
    for path in sorted((vocabulary.FOLDER / "examples").glob("*.yaml")):
        example = yaml.safe_load(path.read_text())
        operation = Operation(example.pop("operation"))
        for what, forms in example.items():
            for source, target in product(forms, forms):
                name = f"{path.stem} {what} {source}>{target}"
                yield pytest.param(operation, what, forms, source, target, id=name)


@pytest.mark.parametrize(("operation", "what", "forms", "source", "target"), list(cases()))
def test_example(operation, what, forms, source, target):
    given, reader, writer = copy.deepcopy(forms[source]), DIALECTS[source], DIALECTS[target]
    thread = KnownIds("t1", "c1")
    if what == "params":
        written = writer.write_params(operation, reader.read_params(operation, given), thread)
    elif what == "result":
        written = writer.write_result(operation, reader.read_result(operation, given, thread))
    else:
        [written] = writer.event_writer()([reader.read_event(given, thread)])
    assert written == forms[target]


def test_the_code_and_the_table_name_the_same_operations():
    assert set(vocabulary.OPERATIONS) == set(Operation)
