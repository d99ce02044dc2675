"""Reads a bridge's tap as the `tap` command does."""

import json
import socket
from http.client import HTTPConnection


class Tap:
    def __init__(self, port, headers=None, **filters):
        self._connection = HTTPConnection("127.0.0.1", port, 30)
        self._connection.connect()
        self._connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        self._connection.request("POST", "/tap", json.dumps(filters), headers or {})
        self.response = self._connection.getresponse()
        if self.response.status == 200:
            assert self.step()["step"] == "open"

    def step(self):
        return json.loads(self.response.readline())

    def call(self):
        """The steps up to the end of the next call."""
        steps = [self.step()]
        while steps[-1]["step"] != "end":
            steps.append(self.step())
        return steps

    def close(self):
        self.response.close()
        self._connection.close()
