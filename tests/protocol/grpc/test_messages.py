"""Bytes and values, against protobuf's own `json_format`."""

import math
import random
import time
from decimal import Decimal

import pytest
from google.protobuf import json_format
from google.protobuf.message import DecodeError

from a2a_bridge.protocol.bindings.grpc.messages import decode, encode
from a2a_bridge.protocol.bindings.grpc.methods import METHODS
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import STREAMS, Operation
from a2a_bridge.protocol.losses import LOSSES

TASK = METHODS["1.0"][Operation.GET].response_type
TYPES = {
    kind.DESCRIPTOR.full_name: kind
    for methods in METHODS.values()
    for method in methods.values()
    for kind in (method.request_type, method.response_type)
}
TEXTS = ["", "a", "fields", "é😀\0", "x" * 200]


def any_value(rng, depth=0):
    size = rng.randrange(3 if depth < 3 else 1)
    return rng.choice(
        [
            lambda: rng.choice([None, True, False, 0, -7, 2**53, 0.1, 1e300, *TEXTS]),
            lambda: [any_value(rng, depth + 1) for _ in range(size)],
            lambda: {rng.choice(TEXTS): any_value(rng, depth + 1) for _ in range(size)},
        ]
    )()


def any_item(rng, field):
    if field.enum_type:
        return rng.choice([99, *field.enum_type.values_by_name])
    if field.message_type:
        return any_message(rng, field.message_type)
    choices = {
        field.TYPE_STRING: TEXTS,
        field.TYPE_BOOL: [True, False],
        field.TYPE_INT32: [0, 1, -(2**31), 2**31 - 1],
        field.TYPE_BYTES: ["", "AP8=", "+/+/"],
    }
    return rng.choice(choices[field.type])


def any_message(rng, descriptor):
    match descriptor.name:
        case "Value":
            return any_value(rng)
        case "Struct":
            return {rng.choice(TEXTS): any_value(rng) for _ in range(rng.randrange(3))}
        case "Timestamp":
            day = rng.choice(["0001-01-02", "1969-12-31", "1970-01-01", "2026-02-28"])
            fraction = rng.choice(["", ".5", ".123456", ".000000001"])
            return f"{day}T00:00:00{fraction}{rng.choice(['Z', '+02:00'])}"
    chosen = {rng.choice(oneof.fields).name for oneof in descriptor.oneofs}
    value = {}
    for field in descriptor.fields:
        if rng.random() < 0.3 or (field.containing_oneof and field.name not in chosen):
            continue
        count = range(rng.randrange(3))
        if field.message_type and field.message_type.GetOptions().map_entry:
            item = field.message_type.fields_by_name["value"]
            value[field.json_name] = {rng.choice(TEXTS): any_item(rng, item) for _ in count}
        elif field.is_repeated:
            value[field.json_name] = [any_item(rng, field) for _ in count]
        else:
            value[field.json_name] = any_item(rng, field)
    return value


def with_data(data):
    return {"history": [{}, {"parts": [{"data": data}]}]}


def fault_of(convert, given, kind=TASK):
    with pytest.raises(Malformed) as caught:
        convert(given, kind)
    return caught.value


def delimited(tag, data):
    size, length = len(data), b""
    while size > 0x7F:
        size, length = size >> 7, length + bytes([size & 0x7F | 0x80])
    return tag + length + bytes([size]) + data


def test_each_version_has_every_method_of_its_service():
    assert [len(methods) for methods in METHODS.values()] == [11, 10]
    assert METHODS["1.0"][Operation.GET].path == "/lf.a2a.v1.A2AService/GetTask"
    assert METHODS["0.3"][Operation.SUBSCRIBE].path == "/a2a.v1.A2AService/TaskSubscription"
    for methods in METHODS.values():
        assert {name for name, method in methods.items() if method.is_streaming} == STREAMS


@pytest.mark.parametrize("name", TYPES)
def test_both_directions_agree_with_json_format(name):
    rng, kind = random.Random(name), TYPES[name]
    before = LOSSES.total()
    for _ in range(100):
        value = any_message(rng, kind.DESCRIPTOR)
        expected = json_format.ParseDict(value, kind())
        assert kind.FromString(encode(value, kind)) == expected
        assert decode(expected.SerializeToString(), kind) == json_format.MessageToDict(expected)
    assert LOSSES.total() == before


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        *((same, same) for same in (None, True, 1, -(2**53), 0.1, 5e-324, [], {}, [None])),
        (1.0, 1),
        (Decimal("2.50"), 2.5),
        (Decimal("0.1"), 0.1),
        (Decimal("1E+3"), 1000),
        (10**22, 1e22),
    ],
)
def test_data_comes_back_equal(given, expected):
    back = decode(encode(with_data(given), TASK), TASK)
    assert repr(back) == repr(with_data(expected))


@pytest.mark.parametrize(
    "given",
    [
        *(2**53 + 1, 2**64, 10**400, math.nan, math.inf, "\ud83d", {"\udc00": 1}),
        *map(Decimal, ["0.1000000000000000000001", "1e400", "1e-400", "NaN"]),
    ],
    ids=lambda given: ascii(given)[:30],
)
def test_a_value_that_cannot_cross_is_refused_by_its_field_and_shows_no_content(given):
    fault = fault_of(encode, with_data({"secret": [given]}))
    assert fault.field == "history[1].parts[0].data"
    assert "secret" not in str(fault)


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"pageSize": 2**31}, "pageSize"),
        ({"totalSize": True}, "totalSize"),
        ({"tasks": {}}, "tasks"),
        ({"tasks": [None]}, "tasks[0]"),
        ({"tasks": [{"id": "\ud83d"}]}, "tasks[0].id"),
        ({"tasks": [{"metadata": []}]}, "tasks[0].metadata"),
        ({"tasks": [{"status": {"state": "odd"}}]}, "tasks[0].status.state"),
        ({"tasks": [{"status": {"timestamp": "noon"}}]}, "tasks[0].status.timestamp"),
        ({"tasks": [{"history": [{"parts": [{"raw": "é"}]}]}]}, "tasks[0].history[0].parts[0].raw"),
        (
            {"tasks": [{"history": [{"parts": [{"text": "a", "url": "b"}]}]}]},
            "tasks[0].history[0].parts[0]",
        ),
    ],
)
def test_a_bad_field_is_refused_by_name(given, field):
    assert fault_of(encode, given, METHODS["1.0"][Operation.LIST].response_type).field == field


def test_what_json_cannot_hold_is_refused_by_name():
    task = TASK()
    task.history.add().parts.add().data.list_value.values.add().number_value = math.nan
    assert fault_of(decode, task.SerializeToString()).field == "history[0].parts[0].data"
    late = TASK(status={"timestamp": {"seconds": 2**40}})
    assert fault_of(decode, late.SerializeToString()).field == "status.timestamp"
    half = encode({"history": [{"parts": [{"text": "abc"}]}]}, TASK)
    half = half.replace(b"abc", b"\xed\xa0\xbd")
    assert fault_of(decode, half).field == "history.parts.text"


@pytest.mark.parametrize("core", [1, [], {}, [[]], [{}], {"a": {}}], ids=str)
@pytest.mark.parametrize("wrap", [lambda inner: [inner], lambda inner: {"a": inner}])
def test_nesting_is_refused_exactly_where_protobuf_stops_reading(core, wrap):
    data, had_no_effect = core, 0
    for _ in range(55):
        data = wrap(data)
        written = json_format.ParseDict(with_data(data), TASK(), max_recursion_depth=999)
        try:
            TASK.FromString(written.SerializeToString())
        except DecodeError:
            had_no_effect += 1
            assert fault_of(encode, with_data(data)).field == "history[1].parts[0].data"
            assert fault_of(decode, written.SerializeToString()).field == "history.parts.data"
        else:
            assert decode(encode(with_data(data), TASK), TASK) == with_data(data)
    assert 0 < had_no_effect < 30


def test_unknown_fields_are_dropped_and_counted():
    before = LOSSES.copy()
    data = encode({"id": "t", "vendor": 1, "status": {"vendor": 2}, "metadata": None}, TASK)
    assert LOSSES - before == {"task.(unknown)": 1, "taskStatus.(unknown)": 1}
    before = LOSSES.copy()
    assert decode(data + b"\xf8\x01\x05", TASK) == {"id": "t", "status": {}}
    assert LOSSES - before == {"task.(unknown)": 1}


def test_damaged_bytes_are_read_or_refused():
    rng = random.Random(1)
    assert "not the protobuf" in str(fault_of(decode, b'{"id": "t"}'))
    had_no_effect = 0
    for _ in range(2000):
        data = bytearray(encode(any_message(rng, TASK.DESCRIPTOR), TASK) or b"a")
        data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            assert type(decode(bytes(data[: rng.choice([None, -1, 9])]), TASK)) is dict
        except Malformed:
            had_no_effect += 1
    assert had_no_effect > 500


@pytest.mark.parametrize(
    "build",
    [
        lambda count: b"\x2a\x00" * count,
        lambda count: b"\x78\x00" * count,
        lambda count: delimited(b"\x2a", b"\x3a\x00" * count),
        lambda count: delimited(
            b"\x2a", delimited(b"\x2a", delimited(b"\x22", delimited(b"\x32", b"\x0a\0" * count)))
        ),
    ],
    ids=["messages", "unknown fields", "strings", "data"],
)
def test_millions_of_tiny_values_are_refused_quickly(build):
    data = build(8_000_000)
    start = time.process_time()
    assert "limit of 500,000 values" in str(fault_of(decode, data))
    assert time.process_time() - start < 4


def test_a_large_message_within_the_limit_is_read():
    task = with_data(list(range(200_000))) | {"id": "\n\0" * 2_000_000}
    assert decode(encode(task, TASK), TASK) == task
