"""Tries a route for `check`: on a real bridge, as a caller of another version than the agent's."""

import asyncio
import tempfile
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import aiohttp

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.observing import RequestObserver
from a2a_bridge.agent.transport import Reply
from a2a_bridge.app.bridge import Bridge
from a2a_bridge.config import load_config
from a2a_bridge.edge.http.listener import listening
from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.pipeline.observers import CallObserver
from a2a_bridge.protocol import errors, jsontext, sse
from a2a_bridge.protocol.bindings import AgentRequest, Binding
from a2a_bridge.protocol.cards import WELL_KNOWN, Card, read_card
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import MESSAGE, SENDS, Call, Event, Json, Operation
from a2a_bridge.protocol.negotiation import VERSION_HEADER
from a2a_bridge.protocol.registry import JSONRPC, NEWEST, VERSION_0_3
from a2a_bridge.protocol.vocabulary import ENUMS

SEND_SECONDS = 60
_READ_SECONDS = 10
_MAX_EVENTS = 1000  # Only so many are kept to be judged.
_STATE_NAMES = {state.hub: name.replace("_", " ") for name, state in ENUMS.states.items()}


class Attempt(NamedTuple):
    name: str
    works: bool
    outcome: str


@dataclass
class Trial:
    caller_binding: Binding
    attempts: list[Attempt] = field(default_factory=list)
    agent: AgentClient | None = None  # It is the interface that the bridge chose.
    # They are the agent's own answers to a message, out of their envelopes but not translated.
    results: dict[Operation, list[Any]] = field(default_factory=dict)
    refusals: set[str] = field(default_factory=set)  # They are the agent's errors, in its words.
    lacks_list: bool = False  # The agent's version has ListTasks, and the agent has not.

    @property
    def works(self) -> bool:
        return all(attempt.works for attempt in self.attempts)


async def try_route(route: Json, agent_version: str, text: str | None) -> Trial:
    """Fetches the card and reads a task. Given a text, it also sends that and streams that."""
    trial = Trial(JSONRPC[VERSION_0_3 if agent_version == NEWEST else NEWEST])
    async with _bridge_with(route, trial) as session:
        if agent_version == NEWEST:
            trial.lacks_list = await _Caller(session, JSONRPC[NEWEST], trial).finds_no_list()
        caller = _Caller(session, trial.caller_binding, trial)
        card = await caller.fetch_card()
        await caller.read_task()
        if text is not None:
            await caller.send(Operation.SEND, text, card)
            if card and card.can("streaming"):
                await caller.send(Operation.STREAM, text, card)
    return trial


@asynccontextmanager
async def _bridge_with(route: Json, trial: Trial) -> AsyncIterator[aiohttp.ClientSession]:
    async with AsyncExitStack() as stack:
        settings = {
            "listen": "127.0.0.1:0",
            "state_dir": stack.enter_context(tempfile.TemporaryDirectory()),
            "timeouts": {"request": _READ_SECONDS, "reply": SEND_SECONDS},
            "routes": [route | {"path": "/"}],
        }
        bridge = Bridge(load_config(settings))
        bridge.observers.append(lambda exchange: _TrialObserver(exchange, trial))
        await stack.enter_async_context(bridge.running())
        listener = listening(bridge.http.handle, bridge.config.listen)
        url = (await stack.enter_async_context(listener)).url
        headers = {"Content-Type": "application/json", "User-Agent": "a2a-bridge check"}
        yield await stack.enter_async_context(aiohttp.ClientSession(url, headers=headers))


class _Caller:
    def __init__(self, session: aiohttp.ClientSession, binding: Binding, trial: Trial) -> None:
        self._session = session
        self._trial = trial
        self._binding = binding
        self._headers: dict[str, str] = {VERSION_HEADER: binding.version}

    async def fetch_card(self) -> Card | None:
        async with self._session.get(WELL_KNOWN[0], headers=self._headers) as response:
            answer = jsontext.loads(await response.read())
        self._note("card", response.ok, "is served" if response.ok else answer["error"]["message"])
        return read_card(answer) if response.ok else None

    async def finds_no_list(self) -> bool:
        try:
            await self._call(Operation.LIST, {"pageSize": 1}, [])
        except A2AError as error:
            return error.kind in errors.NOT_OFFERED
        return False

    async def read_task(self) -> None:
        """Some agents can read no task, so it is enough that the bridge has found the agent."""
        error = None
        try:
            await self._call(Operation.GET, {"id": str(uuid.uuid4())}, [])
        except A2AError as refusal:
            error = refusal
        if error and error.status in (errors.UNAUTHENTICATED.status, errors.FORBIDDEN.status):
            self._note("read", True, "gets the agent's refusal; give --header to go further")
        elif self._trial.agent and self._trial.agent.is_settled:
            self._note("read", True, "reaches the agent")
        else:
            self._note("read", False, error.message if error else "does not reach the agent")

    async def send(self, operation: Operation, text: str, card: Card | None) -> None:
        message = {"messageId": str(uuid.uuid4()), "role": ENUMS.roles["user"].hub}
        if card and (extensions := ", ".join(card.required_extensions)):
            self._headers[self._binding.dialect.extension_header] = extensions
        events: list[Event] = []
        try:
            # The bridge answers a send by itself once SEND_SECONDS have passed.
            async with asyncio.timeout(SEND_SECONDS + _READ_SECONDS):
                params = {"message": message | {"parts": [{"text": text}]}}
                await self._call(operation, params, events)
        except A2AError as error:
            is_agents = error.message in self._trial.refusals
            self._note(operation, False, ("the agent says: " if is_agents else "") + error.message)
        except TimeoutError:
            self._note(operation, bool(events), f"has not ended after {SEND_SECONDS} s")
        else:
            self._note(operation, True, _summary(events))

    async def _call(self, operation: Operation, params: Json, events: list[Event]) -> None:
        """Adds to `events` what a message is answered with, as that arrives."""
        binding, known = self._binding, KnownIds()
        body = binding.request(operation, binding.dialect.write_params(operation, params, known))
        async with self._session.post("/", data=body.body, headers=self._headers) as response:
            try:
                async for document in _documents(response):
                    result = binding.open_reply(jsontext.loads(document), response.status)
                    if operation in SENDS and len(events) < _MAX_EVENTS:
                        events.append(binding.dialect.read_event(result, known))
            except A2AError as error:
                raise error.mark(status=response.status) from None
            except Malformed as fault:  # It has passed through as the agent wrote it.
                raise fault.blame_agent().mark(status=response.status) from None

    def _note(self, name: str, works: bool, outcome: str) -> None:
        self._trial.attempts.append(Attempt(str(name), works, outcome))


async def _documents(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    if response.content_type != "text/event-stream":
        yield await response.read()
        return
    reader = sse.EventReader(2**31)  # The bridge has limited them already.
    async for chunk in response.content.iter_any():
        for data, labels in reader.feed(chunk):
            if not sse.is_filler(data, labels):
                yield data


def _summary(events: list[Event]) -> str:
    """How the answer ended, and the start of its text."""
    state, parts = "a message", []
    for event in events:
        status = event.value.get("status", {})
        state = f"a task that is {_STATE_NAMES[status['state']]}" if status else state
        message = event.value if event.kind == MESSAGE else status.get("message", {})
        for holder in (event.value.get("artifact", {}), *event.value.get("artifacts", ()), message):
            parts += holder.get("parts", ())
    text = " ".join(part["text"] for part in parts if "text" in part)
    return f'{state}: "{text[:100]}"' if text else state


class _TrialObserver(CallObserver):
    def __init__(self, exchange: Exchange, trial: Trial) -> None:
        super().__init__(exchange)
        self._trial = trial

    def planned(self, exchange: Exchange, reason: str) -> None:
        self._trial.agent = exchange.agent_client

    def sending(
        self, client: AgentClient, request: AgentRequest, call: Call
    ) -> RequestObserver | None:
        if call.operation not in SENDS:
            return None
        assert call.operation
        return _Results(self._trial, call.operation, client)


class _Results(RequestObserver):
    def __init__(self, trial: Trial, operation: Operation, client: AgentClient) -> None:
        self._trial = trial
        self._client = client
        self._operation = operation
        self._results = trial.results[operation] = []

    def replied(self, reply: Reply) -> None:
        self._open(self._client.open_reply, reply, self._operation)

    def received(self, frames: list[sse.Frame]) -> None:
        for frame in frames[: _MAX_EVENTS - len(self._results)]:
            self._open(self._client.open_event, *frame)

    def _open(self, opener: Callable[..., Any], *answer: Any) -> None:
        try:
            with suppress(Malformed):  # The caller's side reports that.
                self._results.append(opener(*answer))
        except A2AError as error:
            if error.from_agent:
                self._trial.refusals.add(error.message)
