"""What an agent's HTTP reply means."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from a2a_bridge.protocol import errors, jsontext, sse
from a2a_bridge.protocol.bindings import Binding
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.vocabulary import ERRORS

_BY_STATUS = errors.DENIALS | {
    413: errors.TOO_LARGE,
    503: errors.AGENT_UNAVAILABLE,
    504: errors.AGENT_TIMEOUT,
}
_SIGNS_OF_CHANGE = (errors.METHOD_NOT_FOUND, errors.VERSION_NOT_SUPPORTED)


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def result(self, binding: Binding) -> Any:
        """The result inside. An unreadable success raises `Malformed`, any failure `A2AError`."""
        try:
            result = binding.open_reply(jsontext.loads(self.body or b"null"), self.status)
        except A2AError as error:
            raise self._stated(error) from None
        except Malformed:
            if self.status < 300:
                raise
        else:
            if self.status < 300:
                return result
        raise self.failure()

    def as_events(self) -> list[sse.Frame]:
        """The events of a stream that was labelled as one JSON document, if that is what it is."""
        reader = sse.EventReader(len(self.body))
        frames = [*reader.feed(self.body), *reader.finish()] if self.status < 300 else []
        with suppress(Malformed):
            if frames and frames[0][0] != self.body.strip():
                jsontext.loads(frames[0][0])  # A line of an indented document fails here.
                return frames
        return []

    def failure(self) -> A2AError:
        """The error for a status that came with no A2A error."""
        is_refusal = 400 <= self.status < 500
        kind = _BY_STATUS.get(self.status, errors.REFUSED if is_refusal else errors.AGENT_FAILED)
        what = "a redirect, which is never followed" if self.status < 400 else "no A2A error"
        error = kind(f"The agent answered HTTP {self.status} with {what}")
        if is_refusal:
            error.mark(status=self.status, outdated=self.status in (404, 405))
            error.data = self._terms()
        return error.mark(headers=self.headers if kind is not errors.AGENT_FAILED else None)

    def _terms(self) -> Any:
        """A refusal's JSON may say what to do, as with 402. A page of HTML may show addresses."""
        with suppress(Malformed):
            return jsontext.loads(self.body)
        return None

    def _stated(self, error: A2AError) -> A2AError:
        if 400 <= self.status < 500 and self.status not in ERRORS.by_status:
            kind = _BY_STATUS.get(self.status, errors.REFUSED)
            if self.status not in errors.DENIALS and error.kind is not errors.INTERNAL_ERROR:
                kind = error.kind
            code = kind.code if error.code == errors.INTERNAL_ERROR.code else error.code
            error.mark(kind=kind, code=code, status=self.status, refused=True)
        return error.mark(headers=self.headers, outdated=error.kind in _SIGNS_OF_CHANGE)


def open_event(binding: Binding, data: bytes, labels: bytes) -> Any:
    """The result inside one event. Raises the error inside it, if it holds one."""
    is_error = labels and sse.ERROR_LABEL in labels
    try:
        result = binding.open_reply(jsontext.loads(data), 200)
    except A2AError as error:
        raise error.mark(outdated=error.kind in _SIGNS_OF_CHANGE) from None
    except Malformed:
        if not is_error:
            raise
    if is_error:
        raise errors.agent_error(errors.INTERNAL_ERROR.code, data.decode(errors="replace"))
    return result
