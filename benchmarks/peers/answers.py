"""What the agent says. The caller builds the same in its own version, to compare with."""

import random
from functools import cache

from benchmarks.peers.script import Script
from benchmarks.peers.versions import Json, Version

TASK_PREFIX = "task-"

_SENTENCE = "The invoice for March was paid in full, and the one for April falls due on Friday. "
QUESTION = "Which of this year's invoices are still open, and when does the next one fall due?"
ANSWER = _SENTENCE * 5


def new_task_id() -> str:
    """Random, as real ids are: ids in sequence would make the index's inserts too cheap."""
    return f"{TASK_PREFIX}{random.getrandbits(124):031x}"


def context_of(task_id: str) -> str:
    """It follows from the task's id, so that the agent need remember nothing."""
    return task_id[::-1]


def chunk_text(script: Script, number: int) -> str:
    return f"{number} tokens".ljust(script.chunk_bytes, ".")


class Answers:
    """For one task."""

    def __init__(self, version: Version, task_id: str) -> None:
        self._version = version
        context_id = context_of(task_id)
        self._own_ids = {"id": task_id, "contextId": context_id}
        self._ids = {"taskId": task_id, "contextId": context_id}

    def reply(self, question: Json, timestamp: str) -> Json:
        """About 1 KB. It repeats the question, which shows the caller what the agent received."""
        artifact = {"artifactId": "answer", "parts": [self._version.text(ANSWER)]}
        content = {"history": [question | self._ids], "artifacts": [artifact]}
        return self._version.result("task", self._task("completed", timestamp) | content)

    def stored_task(self, script: Script, timestamp: str) -> Json:
        history = [message | self._ids for message in _conversation(self._version, script.messages)]
        task = self._task("completed", timestamp) | {"history": history}
        return self._version.tagged("task", task)

    def opening(self, timestamp: str) -> Json:
        return self._version.result("task", self._task("working", timestamp))

    def chunk(self, script: Script, number: int) -> Json:
        """Chunks differ in more than their text, so that a proxy has to read each in full."""
        part = self._version.text(chunk_text(script, number))
        update: Json = {**self._ids, "artifact": {"artifactId": "answer", "parts": [part]}}
        if number > 0:
            update["append"] = True
        update["metadata"] = {"number": str(number)}
        return self._version.result("artifact-update", update)

    def closing(self, timestamp: str) -> Json:
        update = self._ids | {"status": self._version.status("completed", timestamp)}
        return self._version.result("status-update", update | self._version.finality())

    def _task(self, state: str, timestamp: str) -> Json:
        return self._own_ids | {"status": self._version.status(state, timestamp)}


def card(interface: Json) -> Json:
    return interface | {
        "name": "Canned agent",
        "description": "Answers at once",
        "version": "1",
        "capabilities": {"streaming": True, "pushNotifications": True},
        "defaultInputModes": ["text/plain", "application/pdf"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "answer", "name": "Answer", "description": "Answers", "tags": ["test"]}],
    }


@cache
def _conversation(version: Version, length: int) -> list[Json]:
    """About 500 bytes a message, once the task's ids are in."""
    return [_message(version, number) for number in range(1, length + 1)]


def _message(version: Version, number: int) -> Json:
    parts = [version.text((_SENTENCE * 3)[:220])]
    if number % 5 == 0:
        invoice = {"invoice": number, "total": 1249.5, "paid": True, "lines": ["rent", "power"]}
        parts.append(version.data(invoice))
    if number % 10 == 0:
        parts.append(version.file_at(f"https://files.example/invoices/{number}.pdf"))
    message = version.message(f"message-{number:028}", "user" if number % 2 else "agent", parts)
    if number % 4 == 0:
        message["metadata"] = {"model": "accounts-2", "usage": {"input": 412, "output": number}}
    return message
