"""What an agent's HTTP reply means."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from a2a_bridge.protocol import errors, jsontext, sse
from a2a_bridge.protocol.bindings import Binding
from a2a_bridge.protocol.errors import A2AError, Malformed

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

    def failure(self) -> A2AError:
        """The error for a status that came with no A2A error."""
        kind = _BY_STATUS.get(self.status, errors.AGENT_FAILED)
        what = "a redirect, which is never followed" if self.status < 400 else "no A2A error"
        return kind(f"The agent answered HTTP {self.status} with {what}").mark(
            headers=self.headers if kind is not errors.AGENT_FAILED else None,
            refused=400 <= self.status < 500,
            outdated=self.status in (404, 405),
        )

    def _stated(self, error: A2AError) -> A2AError:
        if denial := errors.DENIALS.get(self.status):
            code = denial.code if error.code == errors.INTERNAL_ERROR.code else error.code
            error.mark(kind=denial, code=code, status=self.status, refused=True)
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
