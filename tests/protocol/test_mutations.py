"""Whatever the core is given, it gives a valid result or its own error, never another exception.

MUTATION_CASES=100000 makes it a long run.
"""

import os
from contextlib import suppress
from random import Random

import pytest
import yaml

from a2a_bridge.protocol import cards, jsontext, sse, vocabulary
from a2a_bridge.protocol.bindings import Rest
from a2a_bridge.protocol.dialects import shapes
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import Operation
from a2a_bridge.protocol.negotiation import Negotiator
from a2a_bridge.protocol.registry import DIALECTS, JSONRPC, REST_0_3_TWICE, bindings_named
from a2a_bridge.protocol.translation import TranslationError, translate_text

from ..support import cards as sample_cards
from .mutation import damaged, mutated

CASES = int(os.environ.get("MUTATION_CASES", "6000"))
BINDINGS = [*JSONRPC.values(), *bindings_named(Rest.name).values(), REST_0_3_TWICE]
EXAMPLES = [
    yaml.safe_load(path.read_text())
    for path in sorted((vocabulary.FOLDER / "examples").glob("*.yaml"))
]
ERRORS = [
    {"jsonrpc": "2.0", "id": 1, "error": {"code": -32001, "message": "gone", "data": {"a": 1}}},
    {"error": {"code": 404, "message": "gone", "details": [{"@type": "x", "reason": "y"}]}},
    {"code": -32002, "message": "done"},
]


def sample(random, what):
    example = random.choice([example for example in EXAMPLES if what in example])
    binding = random.choice([one for one in BINDINGS if one.dialect.name in example[what]])
    return Operation(example["operation"]), binding, example[what][binding.dialect.name]


def sent(value):
    return jsontext.loads(jsontext.dumps(value))


def a_request(random):
    operation, source, params = sample(random, "params")
    request = source.request(operation, sent(params))
    body = jsontext.dumps(mutated(random, jsontext.loads(request.body or b"{}")))
    negotiator = Negotiator(["1.0", "0.3", "0.1"], "once")
    incoming = negotiator.locate(request.verb, request.path, request.query, source.version)
    negotiator.read(incoming, body, {})
    if incoming.operation:
        hub = incoming.binding.dialect.read_params(incoming.operation, incoming.params)
        target = random.choice(BINDINGS)
        written = target.dialect.write_params(incoming.operation, hub, KnownIds())
        target.request(incoming.operation, sent(written))
        return lambda: target.dialect.read_params(incoming.operation, sent(written))
    return None


def a_reply(random):
    operation, source, result = sample(random, "result")
    result = sent(mutated(random, result))
    shapes.possible_dialects(result, wrapped=None)
    target = random.choice(BINDINGS).dialect
    hub = source.dialect.read_result(operation, result, KnownIds("t1"))
    written = sent(target.write_result(operation, hub))
    return lambda: target.read_result(operation, written, KnownIds("t1"))


def an_error(random):
    try:
        status = random.choice([200, 404, 503])
        random.choice(BINDINGS).open_reply(sent(mutated(random, random.choice(ERRORS))), status)
    except A2AError as error:
        body = random.choice(BINDINGS).error(1, error)[1]
        return lambda: jsontext.loads(body)
    return None


def a_card(random):
    card = cards.read_card(sent(mutated(random, random.choice(sample_cards.ALL))))
    interfaces = [cards.Interface("http://bridge/", "JSONRPC", one) for one in JSONRPC]
    written = [sent(write(card, interfaces)) for write in (cards.v1_card, cards.combined_card)]
    return lambda: [cards.read_card(one) for one in written]


def a_stream(random):
    _, source, event = sample(random, "event")
    texts = [source.reply(1, one) for one in (mutated(random, event), event)]
    data = damaged(random, b"".join(map(sse.frame, texts)))
    reader, thread, cut = sse.EventReader(4096), KnownIds(), random.randrange(len(data) + 1)
    frames = [*reader.feed(data[:cut]), *reader.feed(data[cut:]), *reader.finish()]
    results = [source.open_reply(jsontext.loads(text), 200) for text, _ in frames]
    target = random.choice(BINDINGS).dialect
    events = [source.dialect.read_event(result, thread) for result in results]
    written = sent(list(target.event_writer()(events)))
    return lambda: [target.read_event(one, KnownIds()) for one in written]


def a_file(random):
    what = random.choice(["params", "result", "event"])
    value = random.choice([sample(random, what)[2], *ERRORS, *sample_cards.ALL])
    value = random.choice([value, {"jsonrpc": "2.0", "id": 1, "result": value}])
    text = jsontext.dumps(mutated(random, value))
    text = random.choice([text, sse.frame(text), damaged(random, text)])
    written = translate_text(text, random.choice(list(DIALECTS))).encode()
    return lambda: written.startswith(b"data: ") or jsontext.loads(written)


KINDS = [a_request, a_reply, an_error, a_card, a_stream, a_file]


@pytest.mark.parametrize("case", KINDS)
def test_a_valid_result_or_the_bridges_own_error(case):
    """A result counts as valid if the reader of its dialect takes it back."""
    count, results = -(-CASES // len(KINDS)), 0
    for seed in range(count):
        read_back = None
        try:
            with suppress(A2AError, Malformed, TranslationError):
                read_back = case(Random(seed))
            if read_back:
                read_back()
                results += 1
        except Exception as error:
            error.add_note(f"with seed {seed}")
            raise
    assert 0.05 * count < results < count
