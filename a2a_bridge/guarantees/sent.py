"""What a subscriber has been told, and so what a fresh read of the task adds to it.

A chunk has no id and no number, so it can only be recognised by its content. And once it has a
subscriber, the Python 0.3 SDK stores each chunk twice. A read is therefore compared with the
*previous read* and with what was streamed since, never with what the subscriber holds.
"""

from collections import defaultdict
from itertools import dropwhile

from a2a_bridge.protocol import jsontext, tasks
from a2a_bridge.protocol.hub import (
    ARTIFACT_UPDATE,
    STATUS_UPDATE,
    Artifact,
    Event,
    Json,
    Status,
    Task,
)


class SentEvents:
    def __init__(self, snapshot: Task, max_bytes: int) -> None:
        self._task = tasks.detached(snapshot)
        self._artifacts = {one["artifactId"]: one for one in self._task.get("artifacts", ())}
        self._bytes_left = max_bytes
        # Parts are remembered by their hashes.
        self._read = {name: _part_hashes(one["parts"]) for name, one in self._artifacts.items()}
        self._streamed: defaultdict[str, set[int]] = defaultdict(set)

    @property
    def task_id(self) -> str:
        return self._task["id"]

    @property
    def status(self) -> Status:
        return self._task["status"]

    def snapshot(self) -> Task | None:
        """The task as a subscriber has folded it. None once it has grown too large to hold."""
        if self._bytes_left < 0:
            return None
        if self._artifacts:
            self._task["artifacts"] = list(self._artifacts.values())
        return tasks.detached(self._task)

    def catch_up(self, task: Task) -> list[Event]:
        """The updates for a read that the stream is known not to repeat."""
        events = self._new_events(task)
        # An agent may stream before it has saved.
        if task["status"] != self.status and not tasks.is_older(task["status"], self.status):
            events.append(tasks.as_updates(task)[-1])
        for artifact in task.get("artifacts", ()):
            name = artifact["artifactId"]
            self._read[name] = _part_hashes(artifact["parts"])
            self._streamed[name].difference_update(self._read[name])
        return [self._recorded(event) for event in events]

    def gap(self, task: Task, streamed: list[Event], is_over: bool) -> list[Event]:
        """The updates for what a read holds from before these, a stream's first events."""
        chunks = defaultdict(list)
        for update in (event.value for event in streamed if event.kind == ARTIFACT_UPDATE):
            chunks[update["artifact"]["artifactId"]].append(update)
        gap = []
        for event in self._new_events(task):
            parts = event.value["artifact"]["parts"]
            updates = chunks[event.value["artifact"]["artifactId"]]
            if all(update.get("append") for update in updates):  # else the stream replaces it
                later = [part for update in updates for part in update["artifact"]["parts"]]
                del parts[_start_of(_part_hashes(later), _part_hashes(parts), is_over) :]
                if parts:
                    gap.append(event)
        return gap

    def follow(self, event: Event) -> Event:
        """Takes note of a streamed event. A message becomes an update."""
        if event.kind == ARTIFACT_UPDATE:
            name = event.value["artifact"]["artifactId"]
            if name not in self._read:
                event.value["append"] = False  # clients drop a chunk that has nothing to join
            if not event.value.get("append"):
                self._read[name], self._streamed[name] = [], set()
            self._streamed[name].update(_part_hashes(event.value["artifact"]["parts"]))
        elif event.kind != STATUS_UPDATE:
            status: Status = {"state": self.status["state"], "message": event.value}
            event = tasks.status_update(self._task, status)
        return self._recorded(event)

    def _new_events(self, task: Task) -> list[Event]:
        events = []
        for artifact in task.get("artifacts", ()):
            read, marks = self._read.get(artifact["artifactId"]), _part_hashes(artifact["parts"])
            if read is None or marks[: len(read)] != read:
                whole = tasks.with_parts(artifact, artifact["parts"])
                events.append(tasks.artifact_update(task, whole))
            elif added := self._past_streamed(artifact, marks[len(read) :]):
                chunk = tasks.with_parts(artifact, added)
                events.append(tasks.artifact_update(task, chunk, append=True))
        return events

    def _past_streamed(self, artifact: Artifact, marks: list[int]) -> list[Json]:
        unheard = list(dropwhile(self._streamed[artifact["artifactId"]].__contains__, marks))
        return artifact["parts"][-len(unheard) :] if unheard else []

    def _recorded(self, event: Event) -> Event:
        if self._bytes_left >= 0:
            self._bytes_left -= len(jsontext.dumps(event.value))
        if self._bytes_left < 0:
            self._artifacts.clear()
            self._task.update({"artifacts": [], "history": [], "metadata": {}})
        if event.kind == STATUS_UPDATE:
            tasks.apply(self._task, event)
        elif self._bytes_left >= 0:
            tasks.add_chunk(self._artifacts, event.value)
        return event


def _part_hashes(parts: list[Json]) -> list[int]:
    return [hash(jsontext.canonical(part)) for part in parts]


def _start_of(streamed: list[int], stored: list[int], is_over: bool) -> int:
    """The first place from which what is stored, doubles aside, is how the stream began.

    Once the stream is over, what is stored may go on past it.
    """
    beginning = list(dict.fromkeys(streamed))
    for start, mark in enumerate(stored):
        if [mark] == beginning[:1]:
            rest = list(dict.fromkeys(stored[start:]))[: len(beginning) if is_over else None]
            if rest == beginning[: len(rest)]:
                return start
    return len(stored)
