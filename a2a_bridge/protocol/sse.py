"""Server-sent events: a reader for every legal framing, and NDJSON, and a writer for one."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator

from a2a_bridge.protocol.errors import Malformed

# An event's data, and its `event:` and `id:` lines ready to be written again.
Frame = tuple[bytes, bytes]

HEARTBEAT = b": keep-alive\n\n"
# After an `id:`, the Python 0.3 client takes a comment that ends in a blank line for an event.
HEARTBEAT_AFTER_IDS = b": keep-alive\n"
ERROR_LABEL = b"event: error\n"


class EventReader:
    """Takes a stream in pieces of any size, in linear time, and gives each event once whole."""

    __slots__ = ("_after_cr", "_data", "_labels", "_limit", "_line")

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._line = bytearray()
        self._data = bytearray()
        self._labels = b""
        self._after_cr = False

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        data = self._data
        for line in self._whole_lines(chunk):
            if not line:
                if data:
                    yield self._checked(bytes(data[:-1])), self._labels
                    data.clear()
                self._labels = b""
            elif line.startswith(b"data: "):
                data += line[6:]
                data += b"\n"
            elif document := self._other_line(line.removeprefix(BOM_UTF8)):
                yield self._checked(document), b""
        if len(self._line) + len(data) + len(self._labels) > self._limit + len(b"data: "):
            raise self._too_large()

    def finish(self) -> Iterator[Frame]:
        """A last event that lacks its blank line. Whether it is whole is for its reader to say."""
        return self.feed(b"\n\n\n")

    def _whole_lines(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        lines = chunk.splitlines()
        if self._after_cr and chunk.startswith(b"\n"):
            del lines[0]
        self._after_cr = chunk[-1] == ord("\r")
        rest = b"" if chunk[-1] in b"\r\n" else lines.pop()
        if lines and self._line:
            self._line += lines[0]
            lines[0] = bytes(self._line)
            self._line.clear()
        self._line += rest
        return lines

    def _other_line(self, line: bytes) -> bytes | None:
        """Takes in a rarer kind of line. One of NDJSON is an event by itself, and is returned."""
        if line.startswith(b"{"):
            return line
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data += value + b"\n"
        elif name in (b"event", b"id"):
            others = [old for old in self._labels.splitlines(True) if not old.startswith(name)]
            self._labels = b"".join([*others, name, b": ", value, b"\n"])
        return None

    def _checked(self, data: bytes) -> bytes:
        if len(data) > self._limit:
            raise self._too_large()
        return data

    def _too_large(self) -> Malformed:
        return Malformed("an event", f"is larger than limits.body_bytes ({self._limit})")


def is_filler(data: bytes, labels: bytes) -> bool:
    """Whether an event only keeps the connection alive, or says that nothing follows."""
    chatter = (
        b"event: ping\n",
        b"event: heartbeat\n",
        b"event: keep-alive\n",
        b"event: keepalive\n",
    )
    return data.strip() in (b"", b"[DONE]") or any(label in labels for label in chatter)


def frame(data: bytes, labels: bytes = b"") -> bytes:
    # In JSON a line break is only spacing, and the JavaScript 0.3 client reads a single line.
    return b"%bdata: %b\n\n" % (labels, data.replace(b"\n", b" "))


def frames(documents: Iterable[bytes], before: bytes = b"", after: bytes = b"") -> bytes:
    """Compact JSON documents as events, each between the two halves of an envelope."""
    start, end = b"data: " + before, after + b"\n\n"
    body = (end + start).join(documents)
    return b"".join((start, body, end)) if body else b""
