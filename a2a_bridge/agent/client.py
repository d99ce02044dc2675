"""Calls to one interface of an agent, whose endpoint, dialect and binding are known."""

from collections.abc import Awaitable
from contextlib import closing
from dataclasses import replace
from typing import Any

from multidict import istr
from yarl import URL

from a2a_bridge.agent.observing import send_observed
from a2a_bridge.agent.replies import (
    BufferedEvents,
    from_a2a_error,
    from_http_status,
    mislabelled_events,
)
from a2a_bridge.agent.transport import EventSource, Reply, Transport
from a2a_bridge.config import RouteConfig, exact_url
from a2a_bridge.protocol import errors, jsontext, sse
from a2a_bridge.protocol.bindings import AgentRequest, Binding
from a2a_bridge.protocol.cards import Card, read_card
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import SENDS, STREAMS, TASK, Batches, Call, Event, Operation
from a2a_bridge.protocol.named_ids import ids_in
from a2a_bridge.protocol.negotiation import VERSION_HEADER
from a2a_bridge.protocol.registry import EXTENDED_CARD_0_2, VERSION_0_3

_ACCEPT, _CONTENT_TYPE = istr("Accept"), istr("Content-Type")
_ALL_HISTORY = 2**31 - 1  # This is the largest length that the protos allow.


class AgentClient:
    """`ask` and `stream` take and give hub values. `forward` takes and gives bytes."""

    def __init__(
        self,
        transport: Transport,
        route: RouteConfig,
        card: Card | None,
        endpoint: URL,
        binding: Binding,
        tenant: str = "",
        advertised_version: str = "",
    ) -> None:
        self.upstream = route.url  # This names its instance.
        self.endpoint = endpoint
        self.binding = binding
        self.card = card
        self.tenant = tenant
        self.advertised_version = advertised_version
        self.is_settled = False  # A probe or the config has fixed it, so no search need follow.
        self.traits = binding.dialect.traits
        if route.mend:  # The agent is not taken to keep the promises of its version.
            self.learn(
                blocks_by_default=False, rejects_finished_tasks=False, checks_capabilities=False
            )
            self.learn(has_1_0_history_length=False, stream_opens_with_task=False)
        self._transport = transport
        self._route = route
        self._own_headers = dict(route.agent.headers)
        if self.traits.sends_version_header:
            self._own_headers[VERSION_HEADER] = advertised_version or binding.version

    def learn(self, **traits: Any) -> None:
        """Corrects the traits by what the agent has been seen to do, or by the route's `mend`."""
        self.traits = replace(self.traits, **traits)

    def ask(self, call: Call) -> Awaitable[Any]:
        """Makes a call that has one reply, and returns its hub result. The params are used up."""
        if call.operation is Operation.EXTENDED_CARD:
            return self._extended_card(call)
        if call.operation is Operation.GET and "historyLength" not in call.params:
            is_owed = call.traits.has_1_0_history_length and not self.traits.has_1_0_history_length
            if is_owed and self.traits.needs_history_length is not False:
                return self._task_with_history(call)
        return self._ask(call)

    async def stream(self, call: Call) -> Batches:
        """Makes a streaming call. The events before a fault are given before it is raised."""
        known = _ids_named_by(call)
        source = await self._send(call, known, "text/event-stream")
        call.reply_headers = source.headers
        if isinstance(source, Reply):
            if not (frames := mislabelled_events(source)):
                result = self._read(call, source, known)
                yield [result if isinstance(result, Event) else Event(TASK, result)]
                return
            source = BufferedEvents(source.headers, frames)
        read_event, open_reply = self.binding.dialect.read_event, self.binding.open_reply
        with closing(source):
            while source.is_open:
                events: list[Event] = []
                try:
                    for data, sse_fields in await source.read():
                        # This is the usual JSON event. No protobuf message begins with a brace.
                        if not sse_fields and data[:1] == b"{":
                            events.append(read_event(open_reply(jsontext.loads(data), 200), known))
                        elif not self.is_filler(data, sse_fields):
                            events.append(read_event(self.open_event(data, sse_fields), known))
                except (A2AError, Malformed) as fault:
                    if events:
                        call.is_accepted = True
                        yield events
                    if isinstance(fault, Malformed):
                        raise fault.blame_agent() from None
                    raise from_a2a_error(fault) if fault.from_agent else fault from None
                if events:
                    call.is_accepted = True
                    data = b""  # A quiet stream must not hold its last event.
                    yield events
        if not call.is_accepted:
            raise Malformed("the stream", "ended with no event").blame_agent()

    def forward(self, call: Call, request: AgentRequest) -> Awaitable[Reply | EventSource]:
        """Sends a request that is already in the agent's dialect and binding."""
        if self._own_headers:
            call.headers.update(self._own_headers)
        if call.observers:
            return send_observed(self._transport, self, request, call)
        return self._transport.send(self.endpoint, request, call)

    def open_reply(self, reply: Reply, operation: Operation | None = None) -> Any:
        """The result inside. An unreadable success raises `Malformed`, any failure `A2AError`."""
        if reply.error:
            raise reply.error
        try:
            parsed = self.binding.parse_reply(reply.body, operation)
            result = self.binding.open_reply(parsed, reply.status)
        except A2AError as error:
            raise from_a2a_error(error, reply) from None
        except Malformed:
            if reply.status < 300:
                raise
        if reply.status >= 300:
            raise from_http_status(reply)
        return result

    def is_filler(self, data: bytes, sse_fields: bytes) -> bool:
        return sse.is_filler(data, sse_fields) if self.binding.streams_as_sse else not data

    def open_event(self, data: bytes, sse_fields: bytes = b"") -> Any:
        """The result inside one event. Raises the error inside it, if it holds one."""
        is_error = sse_fields and sse.ERROR_EVENT_FIELD in sse_fields
        try:
            result = self.binding.open_reply(self.binding.parse_reply(data, Operation.STREAM), 200)
        except A2AError as error:
            raise from_a2a_error(error) from None
        except Malformed:
            if not is_error:
                raise
        if is_error:
            raise errors.agent_error(errors.INTERNAL_ERROR.code, data.decode(errors="replace"))
        return result

    async def _ask(self, call: Call) -> Any:
        known = _ids_named_by(call)
        reply = await self._send(call, known, "application/json")
        assert isinstance(reply, Reply)
        return self._read(call, reply, known)

    def _send(self, call: Call, known: KnownIds, accept: str) -> Awaitable[Reply | EventSource]:
        assert call.operation
        params, call.params = call.params, {}
        if tenant := call.tenant or self.tenant:
            params["tenant"] = tenant
        params = self.binding.dialect.write_params(call.operation, params, known)
        request = self.binding.request(call.operation, params)
        call.headers[_ACCEPT] = accept
        if request.body is None:
            call.headers.popall(_CONTENT_TYPE, None)
        else:
            call.headers[_CONTENT_TYPE] = "application/json"
        return self.forward(call, request)

    def _read(self, call: Call, reply: Reply, known: KnownIds) -> Any:
        assert call.operation
        result = None
        try:
            result = self.open_reply(reply, call.operation)
            call.is_accepted, call.reply_headers = True, reply.headers
            return self.binding.dialect.read_result(call.operation, result, known)
        except Malformed as fault:
            raise fault.blame_agent().mark(task_id=ids_in(result)[0]) from None

    async def _task_with_history(self, call: Call) -> Any:
        """The JavaScript 0.3 SDK gives history only if asked for a length, which others refuse."""
        params, task = dict(call.params), None
        if self.traits.needs_history_length is None:
            task = await self._ask(call)
            is_express = (call.reply_headers or {}).get("X-Powered-By") == "Express"
            if task.get("history"):
                self.learn(needs_history_length=False)
            if task.get("history") or not (is_express or "history" in task):
                return task
        call.params = params | {"historyLength": _ALL_HISTORY}
        try:
            task = await self._ask(call)
        except A2AError as error:
            if task is None and error.kind is not errors.INVALID_PARAMS:
                raise
            call.params = params
            task = task or await self._ask(call)
            self.learn(needs_history_length=False if error.had_no_effect else None)
        else:
            if not self.traits.needs_history_length:
                self.learn(needs_history_length=True)
        return task

    async def _extended_card(self, call: Call) -> Card:
        try:
            try:
                return read_card(await self._ask(call))
            except A2AError as error:
                unknown = error.kind in (errors.METHOD_NOT_FOUND, errors.INVALID_REQUEST)
                if not unknown or self.binding.version != VERSION_0_3 or self.binding.is_grpc:
                    raise
            request = AgentRequest("GET", EXTENDED_CARD_0_2.template, "", None)
            reply = await self._transport.send(exact_url(self.upstream), request, call)
            assert isinstance(reply, Reply)
            if reply.status == 404:
                raise errors.EXTENDED_CARD_NOT_CONFIGURED("The agent has no extended card")
            return read_card(self.open_reply(reply))
        except Malformed as fault:
            raise fault.blame_agent() from None


def _ids_named_by(call: Call) -> KnownIds:
    """The ids that a call names."""
    params = call.params
    # Where artifacts have no ids, a stream counts on from those that the call has read.
    by_index = (
        call.artifact_id_by_index.copy() if call.operation in STREAMS else call.artifact_id_by_index
    )
    if call.operation in SENDS:
        named = params["message"].get
        return KnownIds(named("taskId", ""), named("contextId", ""), "", by_index)
    return KnownIds(params.get("taskId") or params.get("id", ""), artifact_id_by_index=by_index)
