"""The one form in which tests see replies and stream events, whatever the version."""

from dataclasses import dataclass, field


@dataclass
class Event:
    kind: str  # message, task, status or artifact
    task_id: str | None = None
    context_id: str | None = None
    state: str | None = None  # as 0.3 spells it
    role: str | None = None
    said: str | None = None  # the text of a message, or of a status's message
    parts: list = field(default_factory=list)  # of the artifacts, as 1.0 spells them
    history: list = field(default_factory=list)  # the text of each message
    append: bool = False
    last_chunk: bool = False
    final: bool | None = None

    @property
    def chunks(self):
        return [part["text"] for part in self.parts]


def until(events, chunk):
    """Reads a stream up to the event that brings this chunk, and leaves the rest unread."""
    seen = []
    for event in events:
        seen.append(event)
        if chunk in event.chunks:
            return seen
    raise AssertionError(f"the stream ended without {chunk!r}: {seen}")


def chunks_in(events):
    return [chunk for event in events for chunk in event.chunks]


def fold(events):
    """The chunks of the artifact that a caller builds from a stream."""
    chunks = []
    for event in events:
        if event.kind in ("task", "artifact"):
            chunks = chunks + event.chunks if event.append else event.chunks
    return chunks
