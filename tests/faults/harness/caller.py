"""The caller's end of one connection: it writes any bytes, and reads what comes back."""

import json
import socket
import time
from contextlib import suppress
from functools import cached_property
from http.client import HTTPResponse
from typing import NamedTuple

from tests.faults.harness.connection import PATIENCE, Connection
from tests.faults.harness.speakers import CALL_ID


class Error(NamedTuple):
    status: int
    code: int
    message: str


class Call(Connection):
    def __init__(self, port, speaker, private, tls=None):
        self._started = time.monotonic()
        peer = socket.create_connection(("127.0.0.1", port), PATIENCE)
        super().__init__(tls.wrap_socket(peer, server_hostname="127.0.0.1") if tls else peer)
        self._speaker = speaker
        self._private = private  # what no error may show

    @property
    def seconds(self):
        return time.monotonic() - self._started

    @cached_property
    def response(self):
        response = HTTPResponse(self.socket)
        response.begin()
        return response

    @property
    def status(self):
        return self.response.status

    @property
    def headers(self):
        return self.response.headers

    @cached_property
    def body(self):
        return self.response.read()

    def json(self):
        return json.loads(self.body)

    def answer(self):
        """The gist of a successful reply."""
        assert self.status == 200, self.body
        return self._gist(self.json())

    def event(self):
        """The gist of the next event."""
        return self._gist(next(self._events()))

    def events(self):
        """The gist of each event from here to the stream's end."""
        return [self._gist(event) for event in self._events()]

    def error(self, call_id=CALL_ID):
        """The reply, or all that is left of the stream: one error in the caller's own form."""
        if self.headers.get_content_type() == "text/event-stream":
            (reply,) = self._events()
        else:
            assert self.headers.get_content_type() == "application/json", self.body
            reply = self.json()
        shown = f"{reply} {self.headers.get('Location')}"
        assert not any(address in shown for address in self._private), shown
        error = self._speaker.error_in(reply, self.status, call_id)
        return Error(self.status, error["code"], error["message"])

    def until_closed(self):
        """Every byte that is left, once the bridge has closed the connection."""
        received = bytearray()
        with suppress(ConnectionResetError):
            while data := self.socket.recv(2**20):
                received += data
        return bytes(received)

    def leave(self):
        if "response" in vars(self):
            self.response.close()
        self.socket.close()

    def _gist(self, reply):
        return self._speaker.gist(self._speaker.result_in(reply))

    def _events(self):
        assert self.headers.get_content_type() == "text/event-stream", self.body
        while line := self.response.readline():
            if line.startswith(b"data:"):
                yield json.loads(line.removeprefix(b"data:"))
