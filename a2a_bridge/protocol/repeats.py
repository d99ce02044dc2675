"""An agent that streams text sends the same bytes again and again, around one changing string.

Once two such chunks in a row have been read and checked in full, only that string is read in
those that follow. Any other event is read in full, and starts the search anew.
"""

from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import ARTIFACT_UPDATE, Event, Json

_MAX_BYTES = 4096
# The fields that hold no object or list, and so can be shared among events.
_UPDATE_FIELDS = {"taskId", "contextId", "append", "lastChunk", "artifact"}
_ARTIFACT_FIELDS = {"artifactId", "name", "description", "parts"}


class Repeat:
    """The bytes around the text of one chunk, and what they mean."""

    __slots__ = ("_after", "_artifact", "_before", "_size", "_text", "_update", "is_proven")

    def __init__(self, before: bytes, text: str, after: bytes, update: Json) -> None:
        self.is_proven = False
        self._before, self._text, self._after = before, text, after
        self._size = len(before) + len(after)
        self._update = update | {"artifact": None}
        self._artifact = update["artifact"] | {"parts": None}

    def event(self, data: bytes) -> Event | None:
        """None unless `data` is the same chunk, but for its text."""
        text = data.removeprefix(self._before).removesuffix(self._after)
        if len(data) - len(text) != self._size or text[:1] != b'"':
            return None
        update, artifact = self._update.copy(), self._artifact.copy()
        try:
            artifact["parts"] = [{"text": jsontext.loads(text)}]
        except Malformed:
            return None
        update["artifact"] = artifact
        return Event(ARTIFACT_UPDATE, update)

    def is_borne_out(self, data: bytes, event: Event) -> bool:
        """The first text may have stood elsewhere too. A second shows that its place is right."""
        return self.event(data) == event and _text_of(event) != self._text


def repeat_after(earlier: Repeat | None, data: bytes, event: Event) -> Repeat | None:
    """What the next event may repeat, now that `data` has been read in full as `event`."""
    if len(data) > _MAX_BYTES or (text := _text_of(event)) is None:
        return None
    if earlier and earlier.is_borne_out(data, event):
        earlier.is_proven = True
        return earlier
    before, found, after = data.rpartition(jsontext.dumps(text))
    return Repeat(before, text, after, event.value) if found else None


def _text_of(event: Event) -> str | None:
    """The text of a chunk that holds nothing else."""
    if event.kind != ARTIFACT_UPDATE or not event.value.keys() <= _UPDATE_FIELDS:
        return None
    artifact = event.value["artifact"]
    parts = artifact["parts"]
    is_plain = artifact.keys() <= _ARTIFACT_FIELDS and len(parts) == 1 and len(parts[0]) == 1
    return parts[0].get("text") if is_plain else None
