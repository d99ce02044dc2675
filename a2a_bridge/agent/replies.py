"""What an agent's reply means, where it is not a plain success."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from a2a_bridge.agent.transport import EventSource, Reply
from a2a_bridge.protocol import errors, jsontext, sse
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.vocabulary import ERRORS

_BY_STATUS = errors.DENIALS | {
    413: errors.TOO_LARGE,
    503: errors.AGENT_UNAVAILABLE,
    504: errors.AGENT_TIMEOUT,
}


def from_a2a_error(error: A2AError, reply: Reply | None = None) -> A2AError:
    """Adds to an error in a reply or an event what follows from its kind and the HTTP status."""
    if reply and 400 <= reply.status < 500 and reply.status not in ERRORS.by_status:
        kind = _BY_STATUS.get(reply.status, errors.REFUSED)
        if reply.status not in errors.DENIALS and error.kind is not errors.INTERNAL_ERROR:
            kind = error.kind
        code = kind.code if error.code == errors.INTERNAL_ERROR.code else error.code
        error.mark(kind=kind, code=code, status=reply.status, had_no_effect=True)
    headers = reply.headers if reply else None
    return error.mark(headers=headers, needs_rediscovery=error.kind in errors.NEED_REDISCOVERY)


def from_http_status(reply: Reply) -> A2AError:
    """The error for an HTTP status that came with no A2A error."""
    is_refusal = 400 <= reply.status < 500
    kind = _BY_STATUS.get(reply.status, errors.REFUSED if is_refusal else errors.AGENT_FAILED)
    what = "a redirect, which is never followed" if reply.status < 400 else "no A2A error"
    error = kind(f"The agent answered HTTP {reply.status} with {what}")
    if is_refusal:
        error.mark(status=reply.status, needs_rediscovery=reply.status in (404, 405))
        # A refusal's JSON may say what to do, as with 402. A page of HTML may show addresses.
        with suppress(Malformed):
            error.data = jsontext.loads(reply.body)
    return error.mark(headers=reply.headers if kind is not errors.AGENT_FAILED else None)


def mislabelled_events(reply: Reply) -> list[sse.Frame]:
    """The events of a stream that was labelled as one JSON document, if that is what it is."""
    reader = sse.EventReader(len(reply.body))
    frames = [*reader.feed(reply.body), *reader.finish()] if reply.status < 300 else []
    with suppress(Malformed):
        if frames and frames[0][0] != reply.body.strip():
            jsontext.loads(frames[0][0])  # A line of an indented document fails here.
            return frames
    return []


@dataclass
class BufferedEvents:
    """An `EventSource` whose events have all been read already."""

    headers: Mapping[str, str]
    frames: list[sse.Frame]
    is_open: bool = True

    async def read(self) -> list[sse.Frame]:
        self.is_open = False
        return self.frames

    def close(self) -> None:
        return


class PartlyRead:
    """An `EventSource` whose first events have been looked at, and are given again."""

    def __init__(self, source: EventSource, frames: list[sse.Frame]) -> None:
        self.headers, self.is_open = source.headers, True
        self._source, self._frames = source, frames

    async def read(self) -> list[sse.Frame]:
        frames, self._frames = self._frames, []
        if not frames and self._source.is_open:
            frames = await self._source.read()
        self.is_open = self._source.is_open
        return frames

    def close(self) -> None:
        self._source.close()
