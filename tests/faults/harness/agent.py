"""An agent that serves its card, and leaves every other request for the test to answer."""

import json
import queue
import socket
import threading
from contextlib import ExitStack, suppress
from http.client import parse_headers

from tests.faults.harness.connection import PATIENCE, Connection
from tests.faults.harness.request import Request


class Agent:
    """It holds its port from the start, and refuses connections until it is opened."""

    def __init__(self, speaker):
        self.speaker = speaker
        self.name = "Scripted agent"
        self.requests = []  # all but those for the card
        self._unanswered = queue.SimpleQueue()
        self.on_call = self._unanswered.put
        self.on_card = lambda request: request.respond(200, self.card)
        self._cleanup = ExitStack()
        self._listener = self._cleanup.enter_context(socket.socket())
        self._listener.bind(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def card(self):
        return self.speaker.card(self.name, f"{self.url}/rpc")

    def open(self, tls=None):
        self._listener.listen(256)
        self._cleanup.callback(self._listener.shutdown, socket.SHUT_RDWR)  # wakes `accept`
        threading.Thread(target=self._accept, args=[tls], daemon=True).start()

    def clog(self):
        """Fills the backlog, after which the kernel ignores attempts to connect."""
        self._listener.listen(0)
        self._cleanup.enter_context(socket.create_connection(("127.0.0.1", self.port)))

    def answer_all(self):
        self.on_call = Request.answer

    def expect(self):
        """The next request that reaches the agent."""
        try:
            return self._unanswered.get(timeout=PATIENCE)
        except queue.Empty:
            raise AssertionError("no request reached the agent") from None

    def close(self):
        with suppress(OSError):
            self._cleanup.close()

    def _accept(self, tls):
        with suppress(OSError):
            while True:
                peer, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[peer, tls], daemon=True).start()

    def _serve(self, peer, tls):
        closed = threading.Event()
        peer.settimeout(2 * PATIENCE)  # so late that no test takes it for the bridge's doing
        with suppress(OSError), tls.wrap_socket(peer, server_side=True) if tls else peer as peer:
            self._cleanup.callback(Connection(peer).hang_up)
            with peer.makefile("rb") as reader:
                while request := self._read(reader, peer, closed):
                    self._take(request)
        closed.set()

    def _read(self, reader, peer, closed):
        if not (line := reader.readline()):
            return None
        headers = parse_headers(reader)
        body = json.loads(reader.read(int(headers.get("Content-Length", 0))) or "null")
        return Request(peer, closed, self.speaker, line.split()[1], headers, body)

    def _take(self, request):
        if b"/.well-known/" in request.target:
            self.on_card(request)
        else:
            self.requests.append(request)
            self.on_call(request)
