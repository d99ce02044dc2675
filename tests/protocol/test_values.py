"""Numbers, strings and times stay exact, or are refused by name."""

import pytest

from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.fields import in_utc, sortable


@pytest.mark.parametrize(
    "number",
    [
        *(b"9007199254740993", b"18446744073709551616", b"-9223372036854775809", b"9" * 400),
        *(b"1.0", b"0.10", b"0.1234567890123456789012", b"1E+400", b"-0.0"),
    ],
)
def test_a_number_keeps_every_digit(number):
    text = b'{"n":[%b,true]}' % number
    assert jsontext.dumps(jsontext.loads(text)) == text


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (rb'"\ud83d"', "half of a UTF-16 surrogate pair"),
        (rb'{"\ude00":1}', "half of a UTF-16 surrogate pair"),
        (b"[" * 201 + b"1" + b"]" * 201, "limit of 200 levels"),
        (b"[" * 100_000, "limit of 200 levels"),
        (b"9" * 5000, "too large to carry exactly"),
        (b"1e99999999999999999999999", "too large to carry exactly"),
        (b"NaN", "not JSON"),
        (b'"\xff"', "not JSON"),
        (rb'"\\ud83d \ud8"', "not JSON"),
        (b"", "not JSON"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_cannot_be_carried_is_refused_by_name(text, complaint):
    with pytest.raises(Malformed, match=complaint):
        jsontext.loads(text)


def test_the_deepest_value_that_is_read_can_be_written():
    text = b"[" * 200 + b"9" * 30 + b"]" * 200
    assert jsontext.dumps(jsontext.loads(text)) == text


def test_a_byte_order_mark_and_a_whole_surrogate_pair_are_read():
    assert jsontext.loads(b'\xef\xbb\xbf"\\ud83d\\ude00"') == "😀"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("2026-02-03T04:05:06Z", "2026-02-03T04:05:06Z"),
        ("2026-02-03T04:05:06.123456", "2026-02-03T04:05:06.123456Z"),
        ("2026-02-03T04:05:06.123456+00:00", "2026-02-03T04:05:06.123456Z"),
        ("2026-02-03T00:05:06.123456789+01:30", "2026-02-02T22:35:06.123456789Z"),
        ("2026-02-03 04:05:06z", "2026-02-03T04:05:06Z"),
        ("2026-13-03T04:05:06Z", None),
        ("0001-01-01T00:00:00+01:00", None),
        ("yesterday", None),
    ],
)
def test_timestamps_become_utc(given, expected):
    assert in_utc(given) == expected


def test_timestamps_of_any_precision_sort_by_time():
    ordered = ["2026-01-01T00:00:01Z", "2026-01-01T00:00:01.05Z", "2026-01-01T00:00:01.5Z"]
    assert sorted(ordered, key=sortable) == ordered != sorted(ordered)
