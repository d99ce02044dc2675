"""Server-sent events: a reader of every legal framing and of JSON sequences, and a writer."""

from codecs import BOM_UTF8
from itertools import takewhile

# An event's data, and its `event:` and `id:` lines ready to be written again.
Frame = tuple[bytes, bytes]

HEARTBEAT = b": keep-alive\n\n"
# After an `id:`, the Python 0.3 client takes a comment that ends in a blank line for an event.
HEARTBEAT_AFTER_IDS = b": keep-alive\n"
ERROR_EVENT_FIELD = b"event: error\n"

# As numbers, since `in` finds one ten times as quickly as a string of one byte.
_CR, _LF, _BRACE = b"\r\n{"
_RECORD_SEPARATOR = b"\x1e"  # RFC 7464 puts it before each text, and Mastra after.
_FRAMING_BYTES = len(b"data: \n")


class EventReader:
    """Takes a stream in pieces of any size, in linear time, and gives each event once whole."""

    def __init__(self, limit: int) -> None:
        self.is_over_limit = False  # then nothing follows the events that `feed` has just given
        self._limit = limit
        self._pending = bytearray()
        self._after_cr = False
        self._is_ndjson: bool | None = None

    @property
    def is_between_events(self) -> bool:
        return not self._pending.strip()

    def feed(self, chunk: bytes) -> list[Frame]:
        if self._is_ndjson is not False or self._after_cr or _CR in chunk:
            chunk = self._as_plain_sse(chunk)
        blocks = chunk.split(b"\n\n")
        if self._pending or blocks[-1] or len(chunk) > self._limit:
            blocks = self._joined(blocks)
        else:
            blocks.pop()  # It is empty, since the read ends with a whole event.
        frames = []
        for block in blocks:
            if block[:6] == b"data: " and _LF not in block:
                frames.append((block[6:], b""))
            elif block and (frame := _parse(block)):
                frames.append(frame)
        return frames

    def finish(self) -> list[Frame]:
        """A last event that lacks its blank line. Whether it is whole is for its reader to say."""
        return self.feed(b"\n\n\n")

    def _as_plain_sse(self, chunk: bytes) -> bytes:
        """Makes every line end in LF, and every JSON text of a sequence an event."""
        if chunk:
            is_half = self._after_cr and chunk[0] == _LF
            self._after_cr = chunk.endswith(b"\r")
            chunk = chunk[is_half:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if self._is_ndjson is None:
            chunk = chunk.lstrip(BOM_UTF8 + b" \n" + _RECORD_SEPARATOR)
            self._is_ndjson = chunk.startswith(b"{") if chunk else None
        if not self._is_ndjson:
            return chunk
        return chunk.replace(_RECORD_SEPARATOR, b"\n").replace(b"\n", b"\n\n")

    def _joined(self, blocks: list[bytes]) -> list[bytes]:
        """Completes the first block with what came before it, and keeps the last for later."""
        pending = self._pending
        if pending.endswith(b"\n") and blocks[0].startswith(b"\n"):
            blocks.insert(0, b"")
        pending += blocks[0]
        if len(blocks) > 1:
            blocks[0] = bytes(pending)
            pending[:] = blocks[-1]
        del blocks[-1]
        most = self._limit + _FRAMING_BYTES
        if max(len(pending), *map(len, blocks), 0) > most:
            self.is_over_limit = True
            return list(takewhile(lambda block: len(block) <= most, blocks))
        return blocks


def _parse(block: bytes) -> Frame | None:
    if block.startswith(b"{"):
        return block, b""
    data: list[bytes] = []
    sse_fields: dict[bytes, bytes] = {}
    for line in block.split(b"\n"):
        name, _, value = line.partition(b":")
        if name == b"data":
            data.append(value.removeprefix(b" "))
        elif name in (b"event", b"id"):
            sse_fields[name] = b"%b: %b\n" % (name, value.removeprefix(b" "))
    return (b"\n".join(data), b"".join(sse_fields.values())) if data else None


def is_filler(data: bytes, sse_fields: bytes) -> bool:
    """Whether an event is a keep-alive, an end mark, or text under a name that A2A does not use."""
    if not sse_fields and data and data[0] == _BRACE:  # nearly all
        return False
    name = sse_fields.partition(b"event: ")[2].partition(b"\n")[0]
    if name in (b"ping", b"heartbeat", b"keep-alive", b"keepalive"):
        return True
    is_foreign = name not in (b"", b"message", b"error") and not data.lstrip().startswith(b"{")
    return is_foreign or data.strip() in (b"", b"[DONE]")


def frame(data: bytes, sse_fields: bytes = b"") -> bytes:
    # In JSON a line break is only spacing, and the JavaScript 0.3 client reads a single line.
    return b"%bdata: %b\n\n" % (sse_fields, data.replace(b"\n", b" "))
