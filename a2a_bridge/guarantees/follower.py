"""Turns reads of a task into the events that one receiver has not had. It does no I/O.

A chunk has no id, but it has a place: it is the nth part of its artifact. So a receiver is
described by how many parts it has of each artifact, and a digest of those. If a read begins with
the same parts, the rest is appended. If not, the artifact is replaced. Either way the receiver
then holds what the read held, however many reads it has missed.
"""

from collections import Counter
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, cast

from a2a_bridge.protocol import jsontext, tasks
from a2a_bridge.protocol.hub import (
    ACTIVE,
    AGENT,
    ARTIFACT_UPDATE,
    MESSAGE,
    STATUS_UPDATE,
    TASK,
    TERMINAL,
    WORKING,
    Artifact,
    Event,
    Json,
    Message,
    Status,
    Task,
)

# An agent may add a status's message to the history late, or never. This many are waited for.
_MAX_UNSTORED_MESSAGES = 1000


class TaskSnapshot:
    """A task as one read showed it, with the digests that all its followers compare."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.state = task["status"]["state"]
        self.status_digest = _digest(task["status"])
        self.metadata_digests = _digest_each(task.get("metadata", {}))
        self.messages = [
            (_message_digest(one), one) for one in task.get("history", ()) if one["role"] == AGENT
        ]
        self.artifacts = _joined_by_id(task.get("artifacts", []))
        # For each artifact, a digest of its first 0, 1, 2, ... parts.
        self.prefixes = {
            name: _prefixes(_fields_digest(artifact), artifact["parts"])
            for name, artifact in self.artifacts.items()
        }
        said = task["status"].get("message")
        ends = [digests[-1] for digests in self.prefixes.values()]
        # It leaves out times and ids, which some agents make anew for each read.
        self.content_digest = _digest(
            [
                self.state,
                said and said["parts"],
                self.metadata_digests,
                len(task.get("history", ())),
                ends,
            ]
        )


@dataclass(slots=True)
class Follower:
    """What one receiver has been told. It holds no content, and can be stored as JSON."""

    state: str = ""  # It is blank until the receiver has had a snapshot.
    timestamp: str = ""
    status_digest: str = ""
    metadata_digests: dict[str, str] = field(default_factory=dict)
    artifacts: dict[str, tuple[int, str]] = field(default_factory=dict)
    messages: dict[str, int] = field(default_factory=dict)  # How often each was told.

    def catch_up(self, read: TaskSnapshot, *, with_status: bool = True) -> list[Event]:
        """The events that bring the receiver up to a read. They share nothing with that read.

        Without its status, the task is shown as at work.
        """
        if self._is_ahead_of(read):
            return []
        if self.state and self._can_update_to(read):
            events = self._updates(read, with_status)
        else:
            events = (
                self._missed_statuses(read, self.status_digest != read.status_digest)
                if self.state
                else []
            )
            status: Status = read.task["status"] if with_status else {"state": WORKING}
            events.append(Event(TASK, read.task | {"status": status}))
            self.note_snapshot(read)
            self._note_status(status)
        # Writing an event respells it in place, and other followers have the same read.
        return [Event(one.kind, jsontext.loads(jsontext.dumps(one.value))) for one in events]

    def note(self, event: Event) -> None:
        """Takes note of an event that the receiver gets in some other way."""
        if event.kind == ARTIFACT_UPDATE:
            chunk = event.value["artifact"]
            known = self.artifacts.get(chunk["artifactId"]) if event.value.get("append") else None
            count, digest = known or (0, _fields_digest(chunk))
            digest = _prefixes(digest, chunk["parts"])[-1]
            self.artifacts[chunk["artifactId"]] = count + len(chunk["parts"]), digest
        elif event.kind == STATUS_UPDATE:
            self._note_status(event.value["status"])
            self._note_message(event.value["status"].get("message"))
            self.metadata_digests |= _digest_each(event.value.get("metadata", {}))
        elif event.kind == MESSAGE:
            self._note_message(event.value)
        else:
            self.note_snapshot(TaskSnapshot(event.value))

    def note_snapshot(self, read: TaskSnapshot) -> None:
        self._note_status(status := read.task["status"])
        self.metadata_digests = dict(read.metadata_digests)
        self.artifacts = {name: (len(one) - 1, one[-1]) for name, one in read.prefixes.items()}
        told = Counter(digest for digest, _ in read.messages)
        if "message" in status:
            told[_message_digest(status["message"])] += 1
        self.messages = dict(Counter(self.messages) | told)

    def missing_chunks(self, read: TaskSnapshot) -> list[Event]:
        """The artifact updates alone. They share their parts with the read."""
        events = []
        for name, artifact in read.artifacts.items():
            prefixes, parts = read.prefixes[name], artifact["parts"]
            count, digest = self.artifacts.get(name, (0, ""))
            append = count <= len(parts) and prefixes[count] == digest
            if append and count == len(parts):
                continue
            chunk = tasks.with_parts(artifact, parts[count:] if append else parts)
            events.append(tasks.artifact_update(read.task, chunk, append=append))
            if read.state in TERMINAL:
                events[-1].value["lastChunk"] = True
            self.artifacts[name] = len(parts), prefixes[-1]
        return events

    def _is_ahead_of(self, read: TaskSnapshot) -> bool:
        """An agent may stream before it saves. A pause or an end counts whatever its clock says."""
        told: Status = {"state": self.state, "timestamp": self.timestamp}
        return read.state in ACTIVE and tasks.is_older(read.task["status"], told)

    def _can_update_to(self, read: TaskSnapshot) -> bool:
        """No update removes or moves an artifact, or removes a key of the metadata."""
        names = list(self.artifacts)
        in_place = list(read.artifacts)[: len(names)] == names
        return in_place and self.metadata_digests.keys() <= read.metadata_digests.keys()

    def _updates(self, read: TaskSnapshot, with_status: bool) -> list[Event]:
        is_new = with_status and self.status_digest != read.status_digest
        passed, chunks = self._missed_statuses(read, is_new), self.missing_chunks(read)
        if not (
            with_status and (is_new or passed or self.metadata_digests != read.metadata_digests)
        ):
            return passed + chunks
        status = tasks.status_update(read.task, read.task["status"])
        if self.metadata_digests != read.metadata_digests:
            status.value["metadata"], self.metadata_digests = (
                read.task["metadata"],
                dict(read.metadata_digests),
            )
        self._note_status(read.task["status"])
        # Clients stop reading at a pause or an end, so its chunks go first.
        return [*passed, status, *chunks] if read.state in ACTIVE else [*passed, *chunks, status]

    def _missed_statuses(self, read: TaskSnapshot, has_new_status: bool) -> list[Event]:
        """Those that came and went between reads. The history keeps their messages, not states."""
        if has_new_status:  # The JavaScript SDKs put even the present one's in the history.
            self._note_message(read.task["status"].get("message"))
        stored: Counter[str] = Counter()
        events = []
        for digest, message in read.messages:
            stored[digest] += 1
            if stored[digest] > self.messages.get(digest, 0):
                self.messages[digest] = stored[digest]
                events.append(
                    tasks.status_update(read.task, {"state": WORKING, "message": message})
                )
        unstored = [digest for digest in self.messages if digest not in stored]
        for digest in unstored[:-_MAX_UNSTORED_MESSAGES]:
            del self.messages[digest]
        return events

    def _note_status(self, status: Status) -> None:
        self.state, self.timestamp = status["state"], status.get("timestamp", "")
        self.status_digest = _digest(status)

    def _note_message(self, message: Message | None) -> None:
        if message:
            digest = _message_digest(message)
            self.messages[digest] = self.messages.get(digest, 0) + 1


def _joined_by_id(artifacts: list[Artifact]) -> dict[str, Artifact]:
    """Some agents store each chunk as an artifact of its own, under the same id."""
    joined: dict[str, Artifact] = {}
    for artifact in artifacts:
        tasks.add_chunk(joined, {"artifact": artifact, "append": True})
    return joined


def _prefixes(first: str, parts: list[Json]) -> list[str]:
    digests = [first]
    for part in parts:
        digests.append(_digest([digests[-1], part]))
    return digests


def _fields_digest(artifact: Artifact) -> str:
    """An append cannot change a name or metadata, since the Python clients keep the first."""
    return _digest(cast(Json, artifact) | {"parts": None})


def _message_digest(message: Message) -> str:
    """An agent may fill in a message's other fields when it moves it to the history."""
    return _digest([message["messageId"], message["parts"]])


def _digest_each(values: Json) -> dict[str, str]:
    return {key: _digest(value) for key, value in values.items()}


def _digest(value: Any) -> str:
    return blake2b(jsontext.canonical(value), digest_size=16).hexdigest()
