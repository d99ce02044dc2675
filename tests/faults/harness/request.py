"""A request as it reached the agent, and all the ways to answer it, good and bad."""

import socket
import uuid

from tests.faults.harness.connection import PATIENCE, Connection
from tests.faults.harness.messages import CHUNKED, chunk, encode, head, whole


class Request(Connection):
    def __init__(self, peer, closed, speaker, target, headers, body):
        super().__init__(peer)
        self.target = target
        self.headers = headers
        self.body = body
        self.params = (body or {}).get("params", {})
        self._closed = closed
        self._speaker = speaker
        self._task_id = self.params.get("id") or str(uuid.uuid4())

    @property
    def text(self):
        return self.params["message"]["parts"][0]["text"]

    def is_dropped(self):
        """Whether the connection closes before long."""
        return self._closed.wait(PATIENCE)

    def reset(self):
        self.reset_on_close()
        self.socket.shutdown(socket.SHUT_RD)  # the agent's reader wakes, and closes the socket

    # Whole replies

    def reply(self, text="pong", state="completed"):
        task = self._speaker.task(self._task_id, state, text)
        return self._envelope(self._speaker.tagged("task", task, alone="id" in self.params))

    def answer(self, text="pong", state="completed", headers=None):
        self.respond(200, self.reply(text, state), headers)

    def refuse(self, code, message):
        error = {"code": code, "message": message}
        self.respond(200, {"jsonrpc": "2.0", "id": self.body["id"], "error": error})

    def respond(self, status, body, headers=None):
        self.write(whole(f"HTTP/1.1 {status} Scripted", headers or {}, body))

    # Replies in pieces

    def begin(self, content_type, headers=None):
        usual = {"Content-Type": content_type} | CHUNKED
        self.write(head("HTTP/1.1 200 OK", usual | (headers or {})))

    def send(self, data):
        self.write(chunk(data))

    def end(self):
        self.send(b"")

    # Streams

    def open_stream(self):
        self.begin("text/event-stream")
        self.send(self.first_event())

    def finish_stream(self):
        self.write(chunk(self.last_event()) + chunk(b""))

    def first_event(self):
        return self._event("task", self._speaker.task(self._task_id, "working"))

    def text_event(self, text):
        return self._update("artifact-update", artifact=self._speaker.artifact(text))

    def last_event(self):
        return self._update("status-update", status={"state": self._speaker.state("completed")})

    def _update(self, kind, **fields):
        return self._event(kind, {"taskId": self._task_id, "contextId": "context-1"} | fields)

    def _event(self, kind, value):
        return b"data: %b\n\n" % encode(self._envelope(self._speaker.tagged(kind, value)))

    def _envelope(self, result):
        return {"jsonrpc": "2.0", "id": self.body["id"], "result": result}
