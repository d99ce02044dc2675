"""What is kept of a call that has ended. It holds no content and no credential."""

import asyncio
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass

from a2a_bridge.telemetry.evidence.model import Need

_BATCH_SECONDS = 0.05


@dataclass(slots=True)
class CallRecord:
    route: str
    operation: str
    caller_version: str
    agent_version: str
    outcome: str
    crosses_bindings: bool  # The caller and the agent differ in version or binding.
    ended_at: float
    seconds: float
    user_agent: str
    address: str
    trace_id: str
    error: str = ""  # Only the bridge's own words are kept, since an agent's may quote a message.
    cause: str = ""
    caller: str = ""  # It is blank unless the name is verified.
    caller_binding: str = ""  # The bindings are spelled as in a card.
    agent_binding: str = ""  # It is blank if the call ended before an interface was chosen.
    task_id: str = ""  # The ids are those that the caller knows.
    context_id: str = ""
    need: Need | None = None  # It says why the call could not have done without the bridge.


class Recorder:
    """Hands records to their readers in batches, since many in a row cost far less."""

    def __init__(self, *readers: Callable[[CallRecord], None]) -> None:
        self._readers = readers
        self._waiting: list[CallRecord] = []

    def add(self, record: CallRecord) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self.flush, context=Context())
        self._waiting.append(record)

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        for read in self._readers:
            for record in waiting:
                read(record)
