"""The order of a stream's events and the place where it ends, as the caller's version has them."""

from a2a_bridge.guarantees.reads import trimmed
from a2a_bridge.protocol import tasks
from a2a_bridge.protocol.hub import (
    ARTIFACT_UPDATE,
    FINAL,
    INTERRUPTED,
    MESSAGE,
    TASK,
    TERMINAL,
    WORKING,
    Event,
    Json,
    Status,
    Task,
)


class StreamRules:
    """Passes a stream's batches through, and knows when the caller's stream is over."""

    __slots__ = ("_artifacts", "_before", "_history", "_knows_all", "ended", "state", "task")

    def __init__(
        self, *, is_new: bool, before: Task | None = None, history: int | None = None
    ) -> None:
        self.ended = False
        self.task: Task | None = None  # its ids, and its latest state and time
        self.state = ""
        self._before = before
        self._history = history
        self._artifacts = _artifact_ids(before) if before else set()
        self._knows_all = is_new or before is not None  # of the artifacts that exist

    def apply(self, events: list[Event]) -> list[Event]:
        out: list[Event] = []
        if self.task is None:
            events = _with_early_messages_second(events)
        for event in events:
            if self.task is None:
                self._open(event, out)
            elif event.kind != ARTIFACT_UPDATE:
                self._follow(self.task, event, out)
            else:
                if self._knows_all and event.value["artifact"]["artifactId"] not in self._artifacts:
                    self._first_chunk(event.value)
                out.append(event)
            if self.ended:
                break
        return out

    def finish(self) -> list[Event]:
        """What to add when the agent ends its stream cleanly."""
        return []

    def _open(self, event: Event, out: list[Event]) -> None:
        if event.kind == MESSAGE:
            self.ended = True
            out.append(event)
            return
        self.task, self.state = tasks.blank(event.task_id, event.value["contextId"]), WORKING
        if event.kind == TASK:
            self._note_task(self.task, event.value)
            out.append(event)
            self._after_first_task(self.task, out)
        else:
            out += self._opening(self.task)
            out += self.apply([event])
        self._before = None

    def _first_chunk(self, update: Json) -> None:
        self._artifacts.add(update["artifact"]["artifactId"])
        if update.get("append"):
            update["append"] = False  # clients drop a chunk that has nothing to join

    def _follow(self, task: Task, event: Event, out: list[Event]) -> None:
        if event.kind == TASK:
            self._note_task(task, event.value)
            self._later_task(task, event, out)
        elif event.kind == MESSAGE:
            status: Status = {"state": self.state, "message": event.value}
            out.append(tasks.status_update(task, status))
        else:
            self._note_status(task, event.value["status"])
            self.ended = event.last = event.last or self._ends_at(self.state)
            out.append(event)

    def _note_task(self, task: Task, snapshot: Task) -> None:
        trimmed(snapshot, self._history)
        self._note_status(task, snapshot["status"])
        self._artifacts |= _artifact_ids(snapshot)
        self.ended = self.state in TERMINAL

    def _note_status(self, task: Task, status: Status) -> None:
        task["status"], self.state = _without_message(status), status["state"]

    def _opening(self, task: Task) -> list[Event]:
        """For a stream that begins with an update. What a continued task holds comes first."""
        if self._before is None:
            return []
        self._before["status"] = {"state": WORKING}
        return [Event(TASK, self._before)]

    def _after_first_task(self, task: Task, out: list[Event]) -> None:
        return

    def _later_task(self, task: Task, event: Event, out: list[Event]) -> None:
        out.append(event)

    def _ends_at(self, state: str) -> bool:
        return state in TERMINAL


class TaskFirst(StreamRules):
    """For callers who expect a Task or one Message first, and read until the stream closes."""

    __slots__ = ()

    def _opening(self, task: Task) -> list[Event]:
        return super()._opening(task) or [Event(TASK, tasks.blank(task["id"], task["contextId"]))]


class FinalLast(StreamRules):
    """For callers who take one Task at most, and expect a last status update that says so."""

    __slots__ = ()

    def finish(self) -> list[Event]:
        if self.task and self.task["status"]["state"] in INTERRUPTED:
            return [tasks.status_update(self.task, self.task["status"].copy(), last=True)]
        return []

    def _after_first_task(self, task: Task, out: list[Event]) -> None:
        if self.ended:
            out.append(tasks.status_update(task, task["status"].copy(), last=True))

    def _later_task(self, task: Task, event: Event, out: list[Event]) -> None:
        out += tasks.as_updates(event.value, last=self.ended)

    def _ends_at(self, state: str) -> bool:
        return state in FINAL


def _with_early_messages_second(events: list[Event]) -> list[Event]:
    """A message that opens a stream also ends it, unless its task has already followed."""
    first = next((n for n, event in enumerate(events) if event.kind != MESSAGE), 0)
    if first and events[first].kind != TASK:
        task = tasks.blank(events[first].task_id, events[first].value["contextId"])
        return [Event(TASK, task), *events]
    if first and events[first].value["status"]["state"] not in TERMINAL:
        return [events[first], *events[:first], *events[first + 1 :]]
    return events


def _artifact_ids(task: Task) -> set[str]:
    return {artifact["artifactId"] for artifact in task.get("artifacts", ())}


def _without_message(status: Status) -> Status:
    """A copy that writing the event will not touch. Repeating a message would double it."""
    copy = status.copy()
    copy.pop("message", None)
    return copy
