"""What a subscriber has been told, and so what a fresh read of the task adds to it.

A chunk has no id and no number, so it can only be recognised by its content. And once it has a
subscriber, the Python 0.3 SDK stores each chunk twice. A read is therefore compared with the
*previous read* and with what was streamed since, never with what the subscriber holds.
"""

from itertools import dropwhile

from a2a_bridge.protocol import jsontext, tasks
from a2a_bridge.protocol.hub import (
    ACTIVE,
    ARTIFACT_UPDATE,
    STATUS_UPDATE,
    Artifact,
    Event,
    Json,
    Status,
    Task,
)


class Ledger:
    def __init__(self, snapshot: Task, max_bytes: int) -> None:
        self.task = tasks.detached(snapshot)  # as a subscriber has folded it
        self.is_whole = True  # false once it grew too large to hold
        self._room = max_bytes
        self._read = _parts_of(snapshot)
        self._streamed: dict[str, set[int]] = {}
        self._held: dict[str, Event] = {}

    @property
    def status(self) -> Status:
        return self.task["status"]

    def catch_up(self, task: Task) -> list[Event]:
        """The updates for a read that the stream is known not to repeat."""
        self._held.clear()
        events = self._news(task)
        if task["status"] != self.status:
            events.append(tasks.status_update(task, task["status"]))
        self.rebase(task)
        return self._told(events)

    def rebase(self, task: Task) -> None:
        """Takes a read that holds nothing new as the one to compare the next with."""
        self._read = _parts_of(task) if self.is_whole else {}
        self._streamed.clear()

    def hold(self, task: Task) -> None:
        """Keeps the news of a read that the stream may yet repeat, until the stream shows which."""
        self._held = {event.value["artifact"]["artifactId"]: event for event in self._news(task)}

    def follow(self, event: Event) -> list[Event]:
        """A streamed event, after whatever came before it in the gap."""
        if event.kind == ARTIFACT_UPDATE:
            return self._told([*self._gap_before(event.value), event])
        ends = event.kind == STATUS_UPDATE and (event.last or not _is_active(event))
        return [*(self.release() if ends else ()), *self._told([event])]

    def release(self) -> list[Event]:
        """What is held for artifacts that the stream never touched."""
        held, self._held = list(self._held.values()), {}
        for event in held:
            self._note_streamed(event.value)
        return self._told(held)

    def _gap_before(self, update: Json) -> list[Event]:
        chunk: Artifact = update["artifact"]
        held = self._held.pop(chunk["artifactId"], None)
        gap = []
        if held and update.get("append"):
            parts = held.value["artifact"]["parts"]
            del parts[_position(chunk["parts"], parts) :]
            if parts:
                self._note_streamed(held.value)
                gap.append(held)
        self._note_streamed(update)
        if not gap and not self._knows(chunk["artifactId"]):
            update["append"] = False
        return gap

    def _news(self, task: Task) -> list[Event]:
        events = []
        for artifact in task.get("artifacts", ()):
            name, parts = artifact["artifactId"], artifact["parts"]
            read = self._read.get(name)
            if read is None or parts[: len(read)] != read:
                events.append(tasks.artifact_update(task, tasks.with_parts(artifact, parts)))
            elif added := self._past_streamed(name, parts[len(read) :]):
                chunk = tasks.with_parts(artifact, added)
                events.append(tasks.artifact_update(task, chunk, append=True))
        return events

    def _past_streamed(self, name: str, parts: list[Json]) -> list[Json]:
        streamed = self._streamed.get(name, ())
        return list(dropwhile(lambda part: _mark(part) in streamed, parts))

    def _note_streamed(self, update: Json) -> None:
        name = update["artifact"]["artifactId"]
        if not self.is_whole:
            return
        if not update.get("append") or name not in self._read:
            self._read[name], self._streamed[name] = [], set()
        self._streamed.setdefault(name, set()).update(map(_mark, update["artifact"]["parts"]))

    def _knows(self, name: str) -> bool:
        artifacts = self.task.get("artifacts", ())
        return not self.is_whole or any(one["artifactId"] == name for one in artifacts)

    def _told(self, events: list[Event]) -> list[Event]:
        for event in events:
            if self.is_whole:
                self._room -= len(jsontext.dumps(event.value))
                tasks.apply(self.task, event)
            elif event.kind == STATUS_UPDATE:
                self.task["status"] = event.value["status"]
        if self.is_whole and self._room < 0:
            # From here on a read replaces whole artifacts, which needs no memory of them.
            self.is_whole = False
            self.task.update({"artifacts": [], "history": []})
            self.rebase(self.task)
        return events


def _parts_of(task: Task) -> dict[str, list[Json]]:
    return {one["artifactId"]: list(one["parts"]) for one in task.get("artifacts", ())}


def _mark(part: Json) -> int:
    return hash(jsontext.canonical(part))


def _position(chunk: list[Json], parts: list[Json]) -> int:
    """Where the chunk first stands in the parts, or their end."""
    size = len(chunk)
    starts = (start for start in range(len(parts)) if parts[start : start + size] == chunk)
    return next(starts, len(parts)) if chunk else len(parts)


def _is_active(update: Event) -> bool:
    return update.value["status"]["state"] in ACTIVE
