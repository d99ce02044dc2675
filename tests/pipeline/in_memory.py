"""An edge and a transport that are only lists, and a route between them."""

import json

from multidict import CIMultiDict

from a2a_bridge import load_config
from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.replies import BufferedEvents
from a2a_bridge.agent.transport import Reply
from a2a_bridge.callers.proxies import TrustedProxies
from a2a_bridge.guarantees.dispatch import Guarantees
from a2a_bridge.guarantees.push import PushConfigs
from a2a_bridge.pipeline.cards import Cards
from a2a_bridge.pipeline.route import Route
from a2a_bridge.store import RouteIndex, Storage
from a2a_bridge.telemetry.records import Recorder
from a2a_bridge.telemetry.stats import RouteStats
from a2a_bridge.webhooks.guard import Guard
from a2a_bridge.webhooks.registrations import Registrations
from a2a_bridge.webhooks.urls import RelayUrls

from ..support.cards import card


class MemoryTransport:
    """A 0.3 agent. `on[method]` is its result, or a list of the events that it streams."""

    failure = None

    def __init__(self):
        self.on = {}
        self.sent = []

    async def send(self, endpoint, request, call):
        if request.body is None:
            return Reply(200, {}, json.dumps(card("0.3")).encode())
        asked = json.loads(request.body)
        if asked["method"] not in self.on:
            error = {"code": -32001 if asked["method"] == "tasks/get" else -32601, "message": "No"}
            return Reply(200, {}, envelope(asked, error=error))
        self.sent.append(request.body)
        answer = self.on[asked["method"]]
        if isinstance(answer, list):
            return BufferedEvents({}, [(envelope(asked, result=event), b"") for event in answer])
        return Reply(200, {}, envelope(asked, result=answer))


class MemoryEdge:
    """One JSON-RPC call. `steps` is what the pipeline asked of it, in order."""

    peer = "192.0.2.1"

    def __init__(self, route, method, **params):
        self.request = route.negotiator.locate("POST", "", "", "")
        self.headers = CIMultiDict(Authorization="Bearer ann")
        self.body = envelope({"id": 7}, method=method, params=params)
        self.steps, self.received = [], []

    def headers_for_agent(self):
        self.steps.append("headers")
        return self.headers.copy()

    async def read_body(self, limit):
        self.steps.append("body")
        return self.body

    async def send_reply(self, body, agent_headers):
        self.received.append(body)

    async def pass_reply(self, reply):
        self.received.append(reply.body)

    def expect_stream(self, call, *, passes_through):
        self.steps.append("stream")

    async def send_events(self, events):
        self.received += [event.removeprefix(b"data: ") for event in events]

    async def end_stream(self):
        self.steps.append("end")

    async def send_error(self, error):
        self.received.append(error)

    @property
    def results(self):
        return [json.loads(one)["result"] for one in self.received]


def envelope(asked, **content):
    return json.dumps({"jsonrpc": "2.0", "id": asked["id"]} | content).encode()


async def open_route(folder, transport, on_record):
    """The route, and the state to close after it."""
    config = load_config({"state_dir": folder, "routes": [{"name": "r", "upstream": "http://a"}]})
    state, [settings] = await Storage.open(config), config.routes
    agent = Agent(settings, transport)
    registrations = Registrations(state.encrypted, state.keys, "r")
    push = PushConfigs(
        registrations, RelayUrls(config, settings), Guard(config.push).check_new_webhook
    )
    route = Route(
        settings=settings,
        via="1.1 test",
        proxies=TrustedProxies(config),
        keys=state.keys,
        agent=agent,
        guarantees=Guarantees(settings, state, RouteIndex(state.index, state.keys, settings), push),
        cards=Cards(config, settings, agent, None),
        stats=RouteStats(),
        recorder=Recorder(on_record),
    )
    return route, state
