"""The loopback server that agents and the bridge call back: gates and webhooks."""

import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from .driver import PATIENCE


class Gate:
    """Holds an agent at a `wait` step, so that tests order events without sleeping."""

    def __init__(self, url):
        self.url = url
        self.reached = threading.Event()
        self.opened = threading.Event()

    def __str__(self):
        return self.url

    def open(self):
        self.opened.set()

    def wait_for_agent(self):
        assert self.reached.wait(PATIENCE), "the agent never came to the gate"

    def handle(self, _request):
        self.reached.set()
        self.opened.wait()


@dataclass
class Delivery:
    headers: Message
    body: dict


class Webhook:
    def __init__(self, url):
        self.deliveries = []
        self.config = {
            "id": f"config-{uuid4()}",
            "url": url,
            "token": f"token-{uuid4()}",
            "authentication": {"scheme": "Bearer", "credentials": f"secret-{uuid4()}"},
        }

    def handle(self, request):
        body = request.rfile.read(int(request.headers["Content-Length"]))
        self.deliveries.append(Delivery(request.headers, json.loads(body)))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.endpoints[self.path].handle(self)
        self.send_response(204)
        self.end_headers()

    do_POST = do_GET

    def log_message(self, *_):
        pass


class CallbackServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.endpoints = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add(self, endpoint_class):
        path = f"/{uuid4()}"
        self.endpoints[path] = endpoint_class(f"http://127.0.0.1:{self.server_port}{path}")
        return self.endpoints[path]

    def close(self):
        self.shutdown()
        self.server_close()
