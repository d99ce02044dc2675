import time

import pytest

from a2a_bridge.protocol import sse

ONE, TWO = b'{"a":"\xc3\xa9"}', b'{"b":2}'
FRAMINGS = {
    "LF": b"data: %b\n\ndata: %b\n\n",
    "CRLF": b"data: %b\r\n\r\ndata: %b\r\n\r\n",
    "CR": b"data: %b\r\rdata: %b\r\r",
    "mixed endings": b"data: %b\r\n\ndata: %b\n\r",
    "no space": b"data:%b\n\ndata:%b\n\n",
    "byte order mark": b"\xef\xbb\xbfdata: %b\n\ndata: %b\n\n",
    "comments": b": hi\n\ndata: %b\n: in between\n\n\n\n:\ndata: %b\n\n",
    "other fields": b"retry: 5\nid: 1\nevent: message\ndata: %b\n\nwhat\ndata: %b\nid: 2\n\n",
    "no last blank line": b"data: %b\n\ndata: %b\n",
    "no last line end": b"data: %b\n\ndata: %b",
    "ends in CR": b"data: %b\n\ndata: %b\r",
    "NDJSON": b"%b\n%b\n",
    "NDJSON with CRLF and no end": b"%b\r\n\r\n%b",
}


def read(*chunks, limit=1000):
    reader = sse.EventReader(limit)
    return [*(frame for chunk in chunks for frame in reader.feed(chunk)), *reader.finish()]


@pytest.mark.parametrize("framing", FRAMINGS.values(), ids=FRAMINGS)
def test_every_framing_whole_split_anywhere_and_byte_by_byte(framing):
    stream = framing % (ONE, TWO)
    splits = [[stream[:at], stream[at:]] for at in range(len(stream) + 1)]
    for chunks in [*splits, [bytes([byte]) for byte in stream]]:
        assert [data for data, _ in read(*chunks)] == [ONE, TWO]


def test_data_lines_join_wherever_a_crlf_is_split():
    stream = b"data: {\r\ndata:\r\ndata:  1}\r\n\r\n"
    for at in range(len(stream)):
        assert read(stream[:at], stream[at:]) == [(b"{\n\n 1}", b"")]


def test_an_event_is_given_as_soon_as_it_is_whole():
    reader = sse.EventReader(100)
    assert list(reader.feed(b"data: 1\r")) == []
    assert list(reader.feed(b"\r")) == [(b"1", b"")]


def test_labels_belong_to_one_event():
    stream = b"event:error\nid: 1\nid: 2\ndata: a\n\ndata: b\n\n"
    assert read(stream) == [(b"a", b"event: error\nid: 2\n"), (b"b", b"")]


def test_unicode_line_separators_end_no_line():
    text = "a\u2028b\x0bc\x85".encode()
    assert read(b"data: " + text + b"\n\n") == [(text, b"")]


@pytest.mark.parametrize("endless", [b"data: " + b"x" * 20, b"data: x\n" * 20, b"x" * 20 + b"\n\n"])
def test_an_endless_event_is_refused_after_those_before_it(endless):
    reader = sse.EventReader(10)
    assert reader.feed(b"data: 0123456789\n\n" + endless) == [(b"0123456789", b"")]
    assert reader.is_over_limit


def test_a_large_event_in_small_pieces_is_not_read_again_for_each():
    started = time.process_time()
    [(data, _)] = read(b"data: ", *[b"x" * 100] * 100_000, limit=10**8)
    assert len(data) == 10**7
    assert time.process_time() - started < 5  # rescanning would take minutes


def test_an_event_is_written_on_one_line():
    assert sse.frame(b'{\n"a": 1\n}') == b'data: { "a": 1 }\n\n'
