"""Calls to an agent whose endpoint, dialect and binding are known."""

from collections.abc import Awaitable
from contextlib import closing
from dataclasses import replace
from typing import Any

from aiohttp import hdrs
from yarl import URL

from a2a_bridge.agent.events import EventDecoder
from a2a_bridge.agent.replies import Reply
from a2a_bridge.agent.source import EventSource
from a2a_bridge.agent.upstream import Upstream
from a2a_bridge.config import RouteConfig, exact_url
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.bindings import Binding, HttpRequest
from a2a_bridge.protocol.bindings.negotiation import VERSION_HEADER
from a2a_bridge.protocol.bindings.rest import routes_of
from a2a_bridge.protocol.cards import Card, read_card
from a2a_bridge.protocol.dialects import Thread
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import (
    READS,
    SENDS,
    STREAMS,
    TASK,
    Batches,
    Call,
    Event,
    Operation,
    Traits,
)

ALL_HISTORY = 2**31 - 1  # the largest length that the protos allow

_SLOW = SENDS | STREAMS
_EXTENDED_CARD_0_2 = routes_of("0.2")[Operation.EXTENDED_CARD].template


class Link:
    def __init__(
        self,
        upstream: Upstream,
        route: RouteConfig,
        card: Card | None,
        endpoint: URL,
        binding: Binding,
        tenant: str = "",
        later_version: str = "",
    ) -> None:
        self.endpoint = endpoint
        self.binding = binding
        self.traits = _unproven(binding.dialect.traits) if route.mend else binding.dialect.traits
        self.card = card
        self.schemes = card.schemes if card else {}
        self.tenant = tenant
        self.later_version = later_version
        self.confirmed = False
        self.is_conformant = True  # or it only answers to this version's method names
        self._needs_history_length: bool | None = None
        self._upstream = upstream
        self._route = route
        self._own_headers = dict(route.agent.headers)
        if binding.version == "1.0":
            self._own_headers[VERSION_HEADER] = later_version or binding.version

    def ask(self, call: Call) -> Awaitable[Any]:
        """Makes a call that has one reply, and returns its hub result. The params are used up."""
        if call.operation is Operation.EXTENDED_CARD:
            return self._extended_card(call)
        if call.operation is Operation.GET and "historyLength" not in call.params:
            is_owed = call.traits.trims_history and not self.traits.trims_history
            if is_owed and self._needs_history_length is not False:
                return self._task_with_history(call)
        return self._ask(call)

    async def _ask(self, call: Call) -> Any:
        thread = thread_of(call)
        reply = await self._send(call, thread, "application/json")
        assert isinstance(reply, Reply)
        return self._read(call, reply, thread)

    async def _task_with_history(self, call: Call) -> Any:
        """The JavaScript 0.3 SDK gives history only if asked for a length, which others refuse."""
        params, task = dict(call.params), None
        if self._needs_history_length is None:
            task = await self._ask(call)
            is_express = (call.reply_headers or {}).get("X-Powered-By") == "Express"
            if task.get("history"):
                self._needs_history_length = False
            if task.get("history") or not (is_express or "history" in task):
                return task
        call.params = params | {"historyLength": ALL_HISTORY}
        try:
            task, self._needs_history_length = await self._ask(call), True
        except A2AError as error:
            if task is None and error.kind is not errors.INVALID_PARAMS:
                raise
            call.params = params
            task = task or await self._ask(call)
            self._needs_history_length = False if error.refused else None
        return task

    async def stream(self, call: Call) -> Batches:
        """Makes a streaming call. The events before a fault are given before it is raised."""
        thread = thread_of(call)
        source = await self._send(call, thread, "text/event-stream")
        call.reply_headers = source.headers
        decoder = EventDecoder(self.binding, thread)
        if isinstance(source, Reply):
            frames = source.as_events()
            call.acted = bool(frames)
            yield decoder.read(frames) if frames else [self._lone_event(call, source, thread)]
            if decoder.fault:
                raise decoder.fault
            return
        with closing(source):
            while source.is_open:
                if events := decoder.read(await source.read()):
                    call.acted = True
                    yield events
                if decoder.fault:
                    raise decoder.fault
                events.clear()  # or a quiet stream would hold its last batch
        if not call.acted:
            raise Malformed("the stream", "ended with no event").blame_agent()

    def forward(self, call: Call, request: HttpRequest) -> Awaitable[Reply | EventSource]:
        """Sends a request that is already in the agent's dialect and binding."""
        if self._own_headers:
            call.headers.update(self._own_headers)
        is_quick = call.operation is not None and call.operation not in _SLOW
        return self._upstream.request(
            request.verb,
            below(self.endpoint, request.path, request.query, call.query),
            call.headers,
            request.body,
            timeout_name="request" if is_quick else "reply",
            is_read=call.operation in READS,
            streams=call.operation in STREAMS if call.operation else None,
        )

    def _send(self, call: Call, thread: Thread, accept: str) -> Awaitable[Reply | EventSource]:
        assert call.operation
        params, call.params = call.params, {}
        if tenant := call.tenant or self.tenant:
            params["tenant"] = tenant
        params = self.binding.dialect.write_params(call.operation, params, thread)
        request = self.binding.request(call.operation, params)
        call.headers[hdrs.ACCEPT] = accept
        if request.body is None:
            call.headers.popall(hdrs.CONTENT_TYPE, None)
        else:
            call.headers[hdrs.CONTENT_TYPE] = "application/json"
        return self.forward(call, request)

    def _read(self, call: Call, reply: Reply, thread: Thread) -> Any:
        assert call.operation
        try:
            result = reply.result(self.binding)
            call.acted, call.reply_headers = True, reply.headers
            return self.binding.dialect.read_result(call.operation, result, thread)
        except Malformed as fault:
            raise fault.blame_agent() from None

    def _lone_event(self, call: Call, reply: Reply, thread: Thread) -> Event:
        result = self._read(call, reply, thread)
        return result if isinstance(result, Event) else Event(TASK, result)

    async def _extended_card(self, call: Call) -> Card:
        try:
            try:
                reply = await self._send(call, Thread(), "application/json")
                assert isinstance(reply, Reply)
                return read_card(self._read(call, reply, Thread()))
            except A2AError as error:
                unknown = error.kind in (errors.METHOD_NOT_FOUND, errors.INVALID_REQUEST)
                if not unknown or self.binding.version != "0.3":
                    raise
                return await self._extended_card_of_0_2(call)
        except Malformed as fault:
            raise fault.blame_agent() from None

    async def _extended_card_of_0_2(self, call: Call) -> Card:
        """Before 0.3 it was a plain document, not a method."""
        url = below(exact_url(self._route.upstream), _EXTENDED_CARD_0_2, call.query)
        reply = await self._upstream.get(url, call.headers)
        if reply.status == 404:
            raise errors.EXTENDED_CARD_NOT_CONFIGURED("The agent has no extended card")
        return read_card(reply.result(self.binding))


def _unproven(traits: Traits) -> Traits:
    """With `mend`, an agent is not taken to keep the promises of its version."""
    return replace(
        traits,
        waits=False,
        guards_tasks=False,
        checks_capabilities=False,
        trims_history=False,
        sends_snapshot=False,
    )


def thread_of(call: Call) -> Thread:
    """The ids that a call names."""
    params = call.params
    # Where artifacts have no ids, a stream counts on from those that the call has read.
    artifact_ids = call.artifact_ids.copy() if call.operation in STREAMS else call.artifact_ids
    if call.operation in SENDS:
        task_id, context_id = (params["message"].get(name, "") for name in ("taskId", "contextId"))
        return Thread(task_id, context_id, artifact_ids=artifact_ids)
    return Thread(params.get("taskId") or params.get("id", ""), artifact_ids=artifact_ids)


def below(base: URL, path: str, *queries: str) -> URL:
    if not path and not any(queries):
        return base
    return URL.build(
        scheme=base.scheme,
        authority=base.raw_authority,
        path=base.raw_path.rstrip("/") + path if path else base.raw_path,
        query_string="&".join(filter(None, (base.raw_query_string, *queries))),
        encoded=True,
    )
