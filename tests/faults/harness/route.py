"""One route: an agent behind it, and calls to it in one version."""

import itertools
from collections import Counter

from tests.faults.harness.agent import Agent
from tests.faults.harness.caller import Call
from tests.faults.harness.messages import whole
from tests.support.process import wait_until

_numbers = itertools.count(1)


class Route:
    def __init__(self, stage, caller, speaker, name=None, agent=None, **settings):
        self.name = name or f"route-{next(_numbers)}"
        self.caller = caller
        self.agent = Agent(speaker)
        pinned = {"version": speaker.version, "endpoint": "/rpc"} | (agent or {})
        self.settings = {"name": self.name, "upstream": self.agent.url, "agent": pinned} | settings
        self.tls = None  # the callers' context
        self.private = ("127.0.0.1", "localhost", f":{self.agent.port}")  # No error may show these.
        self._stage = stage
        self._calls = []

    def body(self, operation="send", text="ping", **params):
        return self.caller.request(operation, self.caller.params(operation, text) | params)[2]

    def request(self, operation="send", text="ping", *, body=None, headers=None, query=""):
        """The bytes of a call."""
        verb, path, usual = self.caller.request(operation, self.caller.params(operation, text))
        return self.http(verb, path + query, headers, usual if body is None else body)

    def http(self, verb, path, headers=None, body=b""):
        usual = {"Host": "bridge.test"} | self.caller.headers
        return whole(f"{verb} /{self.name}{path} HTTP/1.1", usual | (headers or {}), body)

    def connect(self, first_bytes=b""):
        call = Call(self._stage.bridge.port, self.caller, self.private, self.tls)
        self._calls.append(call)
        call.write(first_bytes)
        return call

    def call(self, *what, **how):
        return self.connect(self.request(*what, **how))

    def fetch_card(self, headers=None):
        return self.connect(self.http("GET", "/.well-known/agent-card.json", headers))

    def round_trip(self, *what, **how):
        """Makes a call that succeeds, and returns its request as the agent saw it."""
        call = self.call(*what, **how)
        request = self.agent.expect()
        request.answer("pong")
        assert call.answer() == "pong"
        return request

    def open_stream(self):
        """Both ends of a stream whose first event has arrived."""
        call = self.call("stream")
        request = self.agent.expect()
        request.open_stream()
        assert call.event() == "working"
        return call, request

    def logged_calls(self, at_least=1):
        def lines():
            found = [line for line in self._stage.logged("call") if line["route"] == self.name]
            return found if len(found) >= at_least else None

        return wait_until(lines, f"{at_least} calls in the log")

    def repeated_messages(self):
        messages = (request.params.get("message", {}) for request in self.agent.requests)
        seen = Counter(message["messageId"] for message in messages if "messageId" in message)
        return [message_id for message_id, times in seen.items() if times > 1]

    def close(self):
        for call in self._calls:
            call.leave()
        self.agent.close()
