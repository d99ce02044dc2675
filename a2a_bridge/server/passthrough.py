"""A call whose caller and agent speak alike. What has their dialect's shape passes unchanged.

Replies are still read: to repair a foreign shape, to index tasks, and to hide relay URLs.
"""

from contextlib import closing, suppress
from typing import Any

from aiohttp import web

from a2a_bridge.agent import Link, Reply
from a2a_bridge.agent.replies import open_event
from a2a_bridge.agent.source import EventSource
from a2a_bridge.protocol import jsontext, sse
from a2a_bridge.protocol.bindings import StreamWriter
from a2a_bridge.protocol.dialects import Thread
from a2a_bridge.protocol.dialects.shapes import possible_dialects
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import (
    FINAL,
    PUSH_CALLS,
    SENDS,
    STATUS_UPDATE,
    STREAMS,
    TASK,
    Call,
    Event,
    Operation,
)
from a2a_bridge.protocol.tasks import blank
from a2a_bridge.server.responder import Responder
from a2a_bridge.server.route import Route
from a2a_bridge.webhooks import shows_relay


class Passthrough:
    def __init__(self, route: Route, call: Call, agent: Link, responder: Responder) -> None:
        self._keeper = route.keeper
        self._call = call
        self._agent = agent
        self._responder = responder
        self._binding = agent.binding
        self._dialect = agent.binding.dialect
        self._writer = StreamWriter(agent.binding, responder.incoming.id)
        self._thread = Thread()
        self._creates = False
        responder.is_verbatim = True

    async def run(self, body: bytes) -> web.StreamResponse:
        call, incoming = self._call, self._responder.incoming
        self._understand_request()
        if call.operation in STREAMS:
            self._responder.expect_stream()
        sending = self._agent.forward(call, self._binding.forwarded(incoming, body))
        del body  # it may be large, and a stream may be long
        answer = await sending
        call.reply_headers = answer.headers
        if isinstance(answer, Reply):
            return await self._reply(answer)
        return await self._stream(answer)

    def _understand_request(self) -> None:
        """As far as it can be: judging the request is left to the agent."""
        call, incoming = self._call, self._responder.incoming
        params, incoming.params = incoming.params, None
        if call.operation in SENDS and type(params) is dict and type(params.get("message")) is dict:
            message = params["message"]
            names_task = message.get("taskId") or message.get("task_id")
            self._creates = not names_task
            tenant = (incoming.path_params or {}).get("tenant") or params.get("tenant")
            call.tenant = tenant if type(tenant) is str and self._binding.version == "1.0" else ""
        elif call.operation:
            with suppress(Malformed):
                call.params = self._dialect.read_params(call.operation, params)
                call.tenant = call.params.get("tenant", "")
                self._thread.task_id = call.params.get("taskId") or call.params.get("id", "")

    async def _reply(self, reply: Reply) -> web.StreamResponse:
        call = self._call
        if call.operation in STREAMS and (frames := reply.as_events()):
            await self._pass_on(frames)
            return await self._responder.end_stream()
        try:
            result = reply.result(self._binding)
        except A2AError as error:
            passes = error.from_agent or 400 <= reply.status < 500
            outdated = error.outdated and call.operation is not None
            raise error.mark(verbatim=reply if passes else None, outdated=outdated) from None
        except Malformed as fault:
            if call.operation and not isinstance(fault, jsontext.HalfSurrogate):
                raise fault.blame_agent() from None
            return await self._responder.verbatim(reply)
        call.acted = True
        if call.operation in STREAMS:  # answered with plain JSON, which its clients cannot read
            await self._responder.events(1, await self._event(reply.body.strip(), b""))
            return await self._responder.end_stream()
        if call.operation is None:
            return await self._responder.verbatim(reply)
        try:
            if call.operation in PUSH_CALLS:
                hub = await self._without_relays(call.operation, result, reply.body)
            else:
                hub = await self._repaired(call.operation, result)
        except Malformed as fault:
            raise fault.blame_agent() from None
        if hub is None:
            return await self._responder.verbatim(reply)
        written = self._dialect.write_result(call.operation, hub)
        return await self._responder.reply(
            self._binding.reply(self._responder.incoming.id, written)
        )

    async def _without_relays(self, operation: Operation, result: Any, body: bytes) -> Any:
        """The hub result, or None if the reply can pass as it is."""
        call, push = self._call, self._keeper.push
        if operation is Operation.DELETE_PUSH:
            with suppress(A2AError):
                await push.revoke(call, self._thread.task_id, call.params.get("id", ""))
        elif shows_relay(body):
            return await push.reveal(
                call, self._dialect.read_result(operation, result, self._thread)
            )
        return None

    async def _repaired(self, operation: Operation, result: Any) -> Any:
        """The hub result, or None if the reply can pass as it is."""
        is_native = self._is_native(result, wrapped=operation is Operation.SEND)
        if is_native and self._agent.traits.lists_tasks:
            return None
        try:
            hub = self._dialect.read_result(operation, result, self._thread)
        except Malformed:
            if is_native:
                return None
            raise
        if operation is not Operation.LIST:
            await self._index(hub if isinstance(hub, Event) else Event(TASK, hub))
        return None if is_native else hub

    async def _stream(self, source: EventSource) -> web.StreamResponse:
        stream = self._responder.expect_stream()
        with closing(source):
            while source.is_open:
                await self._pass_on(await source.read())
        if stream.response is None:
            await stream.write(b"")
        return await self._responder.end_stream()

    async def _pass_on(self, frames: list[sse.Frame]) -> None:
        written: list[bytes] = []
        try:
            for data, labels in frames:
                written.append(await self._event(data, labels))
                if b"id: " in labels:
                    self._responder.expect_stream().heartbeat = sse.HEARTBEAT_AFTER_IDS
        finally:
            if written:
                self._call.acted = True
                await self._responder.events(len(written), b"".join(written))

    async def _event(self, data: bytes, labels: bytes) -> bytes:
        unchanged = sse.frame(data, labels)
        if self._call.operation is None or sse.is_filler(data, labels):
            return unchanged
        is_native = False
        try:
            result = open_event(self._binding, data, labels)
            is_native = self._is_native(result, wrapped=True)
            if is_native and self._agent.traits.lists_tasks:
                return unchanged
            event = self._dialect.read_event(result, self._thread)
        except A2AError as error:
            raise error.mark(verbatim=unchanged) from None
        except Malformed as fault:
            if is_native or isinstance(fault, jsontext.HalfSurrogate):
                return unchanged
            raise fault.blame_agent() from None
        await self._index(event)
        if is_native:
            return unchanged
        event.last |= event.kind == STATUS_UPDATE and event.value["status"]["state"] in FINAL
        return self._writer.write([event])[1]

    def _is_native(self, result: Any, *, wrapped: bool) -> bool:
        if self._responder.incoming.is_loose:  # Such a client expects its own framework's shapes.
            return True
        return self._dialect.name in possible_dialects(result, wrapped=wrapped)

    async def _index(self, event: Event) -> None:
        if event.kind in (TASK, STATUS_UPDATE):
            task = blank(event.task_id, event.value["contextId"])
            task["status"] = event.value["status"]
            await self._keeper.note(self._call, self._agent, task, created=self._creates)
            self._creates = False
