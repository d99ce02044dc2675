"""A body of very many tiny values is refused quickly and by name. A large one of few passes."""

import gzip
import json
from pathlib import Path

import pytest

from tests.faults.harness.messages import GZIP, chunk, encode

NAMED = "limit of 500,000 values"
MIB = 2**20


def with_data(body, value):
    """The text "DATA" in a part gives way to metadata that holds `value`."""
    return encode(body).replace(b'"DATA"', b'"ping", "metadata": {"v": %b}' % value)


def many(item, count):
    return b"[%b]" % b",".join([item] * count)


def cpu_seconds(stage):
    fields = Path(f"/proc/{stage.bridge.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / 100


def test_ten_million_empty_lists_are_refused_quickly(stage):
    route = stage.route()
    body, before = with_data(route.body(text="DATA"), many(b"[]", 10**7)), cpu_seconds(stage)

    assert NAMED in route.call(body=body).error(call_id=None).message
    assert cpu_seconds(stage) - before < 0.5
    assert route.agent.requests == []


@pytest.mark.parametrize(
    "value",
    [
        many(b"0.5", 500_001),
        many(b"9" * 4000, 200),
        b'["\\\\",%b]' % many(b'"\\""', 500_001),
        b'["%b",%b]' % (b"\\\\" * MIB, many(b"1", 500_001)),
        b'[ "%b",%b]' % (b"\\\\" * MIB, many(b"1", 500_001)),
    ],
    ids=["fractions", "long-integers", "escaped-quotes", "backslashes", "backslashes-shifted"],
)
def test_values_of_any_kind_count(stage, value):
    route = stage.route()

    call = route.call(body=with_data(route.body(text="DATA"), value))

    assert NAMED in call.error(call_id=None).message


def test_a_reply_and_an_event_are_held_to_the_limit(route):
    value = many(b"1", 500_001)
    call, request = route.call(), route.agent.expect()
    request.respond(200, with_data(request.reply("DATA"), value))
    assert NAMED in call.error().message

    call, request = route.open_stream()
    request.send(with_data(request.text_event("DATA"), value))
    assert NAMED in call.error().message


def test_a_card_is_held_to_a_lower_limit(stage):
    route = stage.route()
    card = route.agent.card | {"skills": [{"id": "a"}] * 20_000}
    route.agent.on_card = lambda request: request.respond(200, card)

    assert "limit of 50,000 values" in route.fetch_card().json()["error"]["message"]


def test_three_hundred_embeddings_pass(stage):
    value = many(many(b"-0.0123456789012345678901", 1536), 300)
    route = stage.route()

    request = route.round_trip(body=with_data(route.body(text="DATA"), value))

    assert request.params["message"]["parts"][0]["metadata"]["v"] == json.loads(value)


def test_a_text_of_30_mb_passes_though_it_is_full_of_json(stage):
    piece = json.dumps({"a": [[], {}, 10**30, 'a "quote" and \\']})
    text = piece * (30_000_000 // len(json.dumps(piece)))

    assert stage.route().round_trip(text=text).text == text


def test_an_event_of_very_many_lines_is_refused(route):
    call, request = route.open_stream()

    request.send(b"data:\n" * 200_000 + b"\n")

    assert "limit of 100,000 lines" in call.error().message


def test_others_are_served_while_a_stream_unpacks_to_millions_of_events(stage):
    route = stage.route()
    call, request = route.call("stream"), route.agent.expect()
    request.begin("text/event-stream", GZIP)
    request.write(chunk(gzip.compress(request.first_event() + b"data:\n\n" * 4_000_000)))
    before = cpu_seconds(stage)

    assert call.event() == "working"
    assert stage.admin("/healthz")[0] == 200
    assert cpu_seconds(stage) - before < 2
