"""What the caller asks the agent to do. It rides in a header, so the bodies stay ordinary."""

from typing import Literal, NamedTuple

import orjson

HEADER = "x-script"

Fault = Literal["reset", "cut", "html", "silence"]


class Script(NamedTuple):
    messages: int = 2  # in the history of a task that is read
    chunks: int = 0  # in a stream, between the opening task and the closing status
    chunk_bytes: int = 0  # pads each chunk's text
    interval: float | None = None  # seconds between chunks; with none, all go in one write
    held: bool = False  # the stream waits after its first event until the agent is released
    piece_bytes: int = 0  # the stream trickles out in pieces of this size
    unsized: bool = False  # a whole reply comes in HTTP chunks, with no Content-Length
    fault: Fault | None = None

    @property
    def events(self) -> int:
        return self.chunks + 2

    def as_headers(self) -> dict[str, str]:
        return {} if self == PLAIN else {HEADER: orjson.dumps(tuple(self)).decode()}

    @classmethod
    def from_headers(cls, headers: dict[str, str]) -> "Script":
        return cls(*orjson.loads(headers[HEADER])) if HEADER in headers else PLAIN


PLAIN = Script()
