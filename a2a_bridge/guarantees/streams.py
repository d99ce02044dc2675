"""The order of a stream's events and the place where it ends, as the caller's version has them.

Clients stop reading at a first Message and at a closing status, and some agents write on. So those
two are held until the agent ends its stream or falls silent, and what follows is put before them.
"""

from zlib import crc32

from a2a_bridge.guarantees.reads import trimmed
from a2a_bridge.protocol import jsontext, tasks
from a2a_bridge.protocol.hub import (
    AGENT,
    ARTIFACT_UPDATE,
    COMPLETED,
    FINAL,
    INTERRUPTED,
    MESSAGE,
    STATUS_UPDATE,
    TASK,
    TERMINAL,
    UNKNOWN,
    WORKING,
    Artifact,
    Event,
    Json,
    Message,
    Status,
    Task,
)

# How long an event that would end the stream waits for more. Most agents close at once.
HOLD_SECONDS = 0.75
# An answer that comes as many Messages is joined into one, within these bounds. Past them it is
# streamed under a task that the bridge makes up.
_JOIN_SECONDS = 5
_JOIN_BYTES = 2**20


class StreamRules:
    """Turns an agent's events into the caller's. How they are cut into batches changes nothing."""

    def __init__(
        self, *, is_new: bool, before: Task | None = None, history: int | None = None
    ) -> None:
        self.has_ended = False
        self.task: Task | None = None  # its ids, and its latest state and time
        self.is_synthetic_task = False  # the agent has made no task, so the bridge has
        self._before = before
        self._history = history
        self.messages: list[Message] = []  # those that came before any task
        self._message_bytes = 0
        self.closing: Event | None = None
        self._has_sent_status_message = False
        self._checksums: dict[str, int] = {}  # of each artifact, as the caller has it
        self._knows_all_artifacts = is_new or before is not None  # of the artifacts that exist
        if before:
            self._note_artifacts(before)

    @property
    def hold_seconds(self) -> float | None:
        """How long to wait for the agent before `on_silence`, if an event is held."""
        if not (self.closing or self.messages):
            return None
        return HOLD_SECONDS if self.is_complete else _JOIN_SECONDS

    @property
    def is_complete(self) -> bool:
        """Whether what is held would make a whole stream."""
        is_lone_answer = len(self.messages) == 1 and _is_answer(self.messages[0])
        return is_lone_answer or self.closing is not None

    def apply(self, events: list[Event]) -> list[Event]:
        out: list[Event] = []
        for event in events:
            if self.task is None or (self.is_synthetic_task and event.kind != MESSAGE):
                self._open(event, out)
            elif event.kind == ARTIFACT_UPDATE:
                self._chunk(self.task, event, out)
            else:
                self._on_later_event(self.task, event, out)
        return out

    def on_silence(self) -> list[Event]:
        return self.on_end() if self.is_complete else self.flush_held()

    def flush_held(self) -> list[Event]:
        """What is held. A Message by itself would pass for the whole answer, so it gets a task."""
        out: list[Event] = []
        if self.messages:
            self._open_synthetic_task(out)
        return out + self._release()

    def on_end(self) -> list[Event]:
        """What is left to send when the agent ends its stream cleanly."""
        self.has_ended = True
        if self.messages:
            return [Event(MESSAGE, tasks.joined(self.messages))]
        if self.task and self.is_synthetic_task:
            return [tasks.status_update(self.task, {"state": COMPLETED}, last=True)]
        return self._release()

    def _open(self, event: Event, out: list[Event]) -> None:
        if event.kind == MESSAGE:
            self._message_bytes += len(jsontext.dumps(event.value)) if self.messages else 0
            self.messages.append(event.value)
            if self._message_bytes > _JOIN_BYTES:
                self._open_synthetic_task(out)
            return
        is_open, self.is_synthetic_task = self.is_synthetic_task, False
        task = self.task = tasks.blank(event.task_id, event.value["contextId"])
        messages, self.messages = self.messages, []
        said = [Event(MESSAGE, message) for message in messages]
        if event.kind == TASK and not is_open:
            self._snapshot(task, event, out)
            out += self.apply(said)
        else:
            out += [] if is_open else self._opening(task, is_needed=bool(said))
            out += self.apply([*said, event])
        self._before = None

    def _open_synthetic_task(self, out: list[Event]) -> None:
        messages, self.messages = self.messages, []
        whole = tasks.from_message(messages[0])
        self.task, self.is_synthetic_task = tasks.blank(whole["id"], whole["contextId"]), True
        out += self._opening(self.task, is_needed=True)
        out += self.apply([Event(MESSAGE, message) for message in messages])

    def _opening(self, task: Task, *, is_needed: bool) -> list[Event]:
        """For a stream that begins with an update. What a continued task holds comes first."""
        if self._before is None:
            return [Event(TASK, tasks.blank(task["id"], task["contextId"]))] if is_needed else []
        self._before["status"] = {"state": WORKING}
        return [Event(TASK, self._before)]

    def _on_later_event(self, task: Task, event: Event, out: list[Event]) -> None:
        if event.kind == STATUS_UPDATE:
            self._status(task, event, out)
        elif event.kind == TASK:
            self._later_task(task, event, out)
        elif event.value["parts"] or "metadata" in event.value:
            status: Status = {"state": task["status"]["state"], "message": event.value}
            self._status(task, tasks.status_update(task, status), out)

    def _chunk(self, task: Task, event: Event, out: list[Event]) -> None:
        artifact = event.value["artifact"]
        name = artifact["artifactId"]
        before = self._checksums.get(name) if event.value.get("append") else 0
        if before is None and self._knows_all_artifacts:
            event.value["append"] = False  # Clients drop a chunk that has nothing to join.
        self._checksums[name] = _checksum(artifact, before or 0)
        if self.closing:
            self._split_held_task(task, self.closing, out)
        out.append(event)

    def _status(self, task: Task, event: Event, out: list[Event]) -> None:
        status, state = event.value["status"], task["status"]["state"]
        self._has_sent_status_message |= "message" in status
        if status["state"] == UNKNOWN:
            status["state"] = state
        if self.closing and (state in TERMINAL or status["state"] == state):
            self._amend_closing(task, self.closing, event.value, out)
            return
        if self.closing:  # The task has left the pause that was to end the stream.
            self.closing.last = False
            out.append(self.closing)
        task["status"] = tasks.without_message(status)
        event.last = event.last or self._ends_at(status["state"])
        self.closing = event if event.last else None
        if not event.last:
            out.append(event)

    def _amend_closing(self, task: Task, closing: Event, update: Json, out: list[Event]) -> None:
        """Takes over what a later status adds. A task that has ended does not go back to work."""
        held, status = closing.value["status"], update["status"]
        if "message" in status and held.get("message", status["message"]) != status["message"]:
            closing = self._split_held_task(task, closing, out)
            out.append(tasks.status_update(task, {"state": WORKING, "message": held["message"]}))
        if status["state"] not in TERMINAL:
            status["state"] = held["state"]
        held |= status
        task["status"] = tasks.without_message(held)
        if "metadata" in update:
            closing.value["metadata"] = closing.value.get("metadata", {}) | update["metadata"]

    def _split_held_task(self, task: Task, closing: Event, out: list[Event]) -> Event:
        """Where a finished Task is held and more follows, only its status can stay held."""
        if closing.kind == TASK:
            out.append(Event(TASK, closing.value | {"status": {"state": WORKING}}))
            closing = self.closing = tasks.status_update(task, closing.value["status"], last=True)
        return closing

    def _snapshot(self, task: Task, event: Event, out: list[Event]) -> None:
        snapshot = trimmed(event.value, self._history)
        task["status"] = tasks.without_message(snapshot["status"])
        self._note_artifacts(snapshot)
        # A paused Task ends nothing: a continued task opens with the pause that it is leaving.
        if task["status"]["state"] in TERMINAL:
            self.closing = event
        else:
            out.append(event)

    def _later_task(self, task: Task, event: Event, out: list[Event]) -> None:
        """Becomes the updates that the caller has not had."""
        snapshot = event.value
        *chunks, status = tasks.as_updates(snapshot)
        for chunk in chunks:
            artifact = chunk.value["artifact"]
            if self._checksums.get(artifact["artifactId"]) != _checksum(artifact, 0):
                self._chunk(task, chunk, out)
        last = snapshot.get("history", [])[-1:]
        if last and _is_answer(last[0]) and not (self._has_sent_status_message or self._checksums):
            snapshot["status"].setdefault("message", last[0])  # The answer is nowhere else.
        self._status(task, status, out)

    def _note_artifacts(self, snapshot: Task) -> None:
        for artifact in snapshot.get("artifacts", ()):
            self._checksums[artifact["artifactId"]] = _checksum(artifact, 0)

    def _release(self) -> list[Event]:
        closing, self.closing = self.closing, None
        return [closing] if closing else []

    def _ends_at(self, state: str) -> bool:
        return state in TERMINAL


class TaskFirst(StreamRules):
    """For callers who expect a Task or one Message first, and read until the stream closes."""

    def _opening(self, task: Task, *, is_needed: bool) -> list[Event]:
        return super()._opening(task, is_needed=True)

    def _later_task(self, task: Task, event: Event, out: list[Event]) -> None:
        if self.closing:
            super()._later_task(task, event, out)
        else:
            self._snapshot(task, event, out)


class FinalLast(StreamRules):
    """For callers who take one Task at most, and expect a last status update that says so."""

    def on_end(self) -> list[Event]:
        events = super().on_end()
        if not events and self.task and self.task["status"]["state"] in INTERRUPTED:
            return [tasks.status_update(self.task, self.task["status"].copy(), last=True)]
        return events

    def _release(self) -> list[Event]:
        events = super()._release()
        if self.task and events and events[0].kind == TASK:
            events.append(tasks.status_update(self.task, self.task["status"].copy(), last=True))
        return events

    def _ends_at(self, state: str) -> bool:
        return state in FINAL


def _is_answer(message: Message) -> bool:
    return message["role"] == AGENT and bool(message["parts"])


def _checksum(artifact: Artifact, checksum: int) -> int:
    """Continues `checksum`. Text gives the same one however it is cut into parts."""
    for part in artifact["parts"]:
        content = part["text"].encode() if "text" in part else jsontext.canonical(part)
        checksum = crc32(content, checksum)
    return checksum
