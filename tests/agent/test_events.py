"""Chunks that repeat are read by a shortcut, which must never change what a stream means."""

from random import Random

import pytest
import yaml

from a2a_bridge.agent import events as reading
from a2a_bridge.agent.events import EventDecoder
from a2a_bridge.protocol import jsontext, vocabulary
from a2a_bridge.protocol.bindings import JSONRPC, rest_bindings
from a2a_bridge.protocol.dialects import Thread
from a2a_bridge.protocol.losses import LOSSES

from ..protocol.mutation import damaged, mutated

BINDINGS = [*JSONRPC.values(), *rest_bindings("once").values()]
EXAMPLE = yaml.safe_load((vocabulary.FOLDER / "examples/artifact-update.yaml").read_text())
# Some stand elsewhere in the chunk too, and some need escapes.
TEXTS = ["one", "two", "", "t1", "a1", "text", "parts", '"', "\\", "é\n😀", '","x":"']
ODD_JSON = [b"1", b"null", b'"a","text":"b"', b'"a"},{"text":"b"', b'"\\ud83d"', b'"\\u0041" ', b""]


def chunk(binding, text, value=None):
    data = binding.reply(1, value or EXAMPLE["event"][binding.dialect.name])
    return data.replace(b'"end"', text if isinstance(text, bytes) else jsontext.dumps(text))


def read(binding, frames):
    """All that reading leaves behind."""
    thread, losses = Thread(), LOSSES.copy()
    reader = EventDecoder(binding, thread)
    events = reader.read(frames)
    return events, reader.fault and reader.fault.message, thread, LOSSES - losses


def unlabelled(chunks):
    return [(data, b"") for data in chunks]


@pytest.fixture
def read_in_full(monkeypatch):
    """The events that the shortcut did not take."""
    seen, open_event = [], reading.open_event
    monkeypatch.setattr(
        reading, "open_event", lambda *event: seen.append(event) or open_event(*event)
    )
    return seen


@pytest.mark.parametrize("binding", BINDINGS, ids=lambda one: f"{one.name}-{one.version}")
def test_only_the_first_two_of_many_chunks_are_read_in_full(binding, read_in_full):
    events, fault, *_ = read(binding, unlabelled(chunk(binding, text) for text in TEXTS))

    assert [event.value["artifact"]["parts"] for event in events] == [[{"text": t}] for t in TEXTS]
    assert (fault, len(read_in_full)) == (None, 2)


def test_events_share_nothing_that_a_writer_could_change():
    binding = JSONRPC["0.3"]
    reader, writer = EventDecoder(binding, Thread()), binding.dialect.event_writer()

    for text in TEXTS:
        frames = unlabelled([chunk(binding, text)])
        assert writer(reader.read(frames)) == [jsontext.loads(frames[0][0])["result"]]


def test_an_id_that_looks_like_the_first_text_is_not_taken_for_the_text():
    binding = JSONRPC["1.0"]

    def named(artifact_id):
        artifact = {"parts": [{"text": "same"}], "artifactId": artifact_id}
        return {"artifactUpdate": {"taskId": "t", "contextId": "c", "artifact": artifact}}

    values = [named(artifact_id) for artifact_id in ("same", "same", "other")]
    events, *_ = read(binding, unlabelled(binding.reply(1, value) for value in values))

    assert [event.value for event in events] == [value["artifactUpdate"] for value in values]


def test_a_repeated_chunk_labelled_as_an_error_is_an_error():
    binding = JSONRPC["0.3"]
    frames = unlabelled(chunk(binding, text) for text in "abc")

    events, fault, *_ = read(binding, [*frames, (chunk(binding, "d"), b"event: error\n")])

    assert len(events) == 3
    assert fault


def test_what_each_repeat_loses_is_counted():
    binding = JSONRPC["0.3"]
    value = EXAMPLE["event"]["0.3"] | {"task_id": "contradicts taskId"}

    *_, losses = read(binding, unlabelled(chunk(binding, text, value) for text in TEXTS))

    assert losses.total() == len(TEXTS)


def a_stream(random, binding):
    value = EXAMPLE["event"][binding.dialect.name]
    value = mutated(random, value) if random.random() < 0.7 else value
    chunks = [chunk(binding, random.choice(TEXTS), value) for _ in range(8)]
    odd_one = random.choice(
        [
            damaged(random, chunks[0]),
            chunk(binding, random.choice(ODD_JSON), value),
            chunk(binding, "three", mutated(random, value)),
        ]
    )
    chunks.insert(random.randrange(len(chunks)), odd_one)
    return unlabelled(chunks)


def test_the_shortcut_gives_what_reading_in_full_gives(monkeypatch, read_in_full):
    cases = [(BINDINGS[seed % len(BINDINGS)], Random(seed)) for seed in range(3000)]
    streams = [(binding, a_stream(random, binding)) for binding, random in cases]
    with_shortcut = [read(*stream) for stream in streams]
    not_spared = len(read_in_full)
    read_in_full.clear()
    monkeypatch.setattr(reading, "repeat_after", lambda *_: None)

    for stream, outcome in zip(streams, with_shortcut, strict=True):
        assert outcome == read(*stream), stream
    assert not_spared < 0.8 * len(read_in_full)
