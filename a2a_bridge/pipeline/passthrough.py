"""The send step for a caller and an agent that speak alike: bytes pass as they are.

Replies are still read: to repair a foreign shape, to index tasks, and to hide relay URLs.
"""

from contextlib import closing, suppress
from typing import Any

from multidict import CIMultiDict

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.replies import BufferedEvents, mislabelled_events
from a2a_bridge.agent.transport import EventSource, Reply
from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.protocol import tasks
from a2a_bridge.protocol.bindings import StreamWriter
from a2a_bridge.protocol.dialects.outlines import read_outline
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.dialects.shapes import possible_dialects
from a2a_bridge.protocol.errors import A2AError, Malformed, Untranslatable
from a2a_bridge.protocol.hub import (
    FINAL,
    PUSH_CALLS,
    SENDS,
    STATUS_UPDATE,
    STREAMS,
    TASK,
    Event,
    Operation,
)
from a2a_bridge.protocol.negotiation import DIGEST_HEADERS
from a2a_bridge.webhooks.urls import conceal, shows_relay


class Passthrough:
    def __init__(self, exchange: Exchange, agent: AgentClient) -> None:
        self._exchange = exchange
        self._edge, self._request, self._call = exchange.edge, exchange.request, exchange.call
        self._guarantees = exchange.route.guarantees
        self._agent = agent
        self._binding, self._dialect = agent.binding, agent.binding.dialect
        self._writer: StreamWriter | None = None
        self._known = KnownIds()
        self._creates = False

    async def run(self) -> None:
        exchange, call = self._exchange, self._call
        if changed := self._read_request():
            await self._guarantees.expect_change(call, changed)
        if call.operation in STREAMS:
            exchange.expect_stream()
        request = self._binding.forwarded(self._request, exchange.body or b"", self._agent.tenant)
        sending = self._agent.forward(call, request)
        exchange.release_body()
        del request  # Its body may be large, and a stream may be long.
        answer = await sending
        call.reply_headers = answer.headers
        if not isinstance(answer, Reply):
            await self._stream(answer)
        elif call.operation in STREAMS and (frames := mislabelled_events(answer)):
            exchange.is_repaired = True
            await self._stream(BufferedEvents(answer.headers, frames))
        else:
            await self._reply(answer)

    def _read_request(self) -> str:
        """Only as far as the bridge needs it. Returns the id of a task that the call may change."""
        call, request = self._call, self._request
        params, request.params = request.params, None
        if call.operation in SENDS and type(params) is dict and type(params.get("message")) is dict:
            message, tenant = params["message"], params.get("tenant")
            task_id = message.get("taskId") or message.get("task_id")
            self._creates = not task_id
            call.tenant = tenant if type(tenant) is str and call.traits.has_tenants else ""
            return task_id if type(task_id) is str else ""
        if call.operation:
            with suppress(Malformed):
                call.params = self._dialect.read_params(call.operation, params)
                call.tenant = call.params.get("tenant", "")
                self._known.task_id = call.params.get("taskId") or call.params.get("id", "")
        return self._known.task_id if call.operation is Operation.CANCEL else ""

    async def _reply(self, reply: Reply) -> None:
        call, operation = self._call, self._call.operation
        try:
            result = self._agent.open_reply(reply, operation)
            call.is_accepted = True
            if operation in STREAMS:  # It is one JSON document, which its clients cannot read.
                self._exchange.is_repaired = True
                await self._stream(BufferedEvents(reply.headers, [(reply.body.strip(), b"")]))
                return
            changed = (
                await self._index_and_repair(operation, result, reply.body) if operation else None
            )
        except A2AError as error:
            if call.is_accepted:
                raise
            # A web server's error page may name its host and port.
            is_page = reply.headers.get("Content-Type", "").lower().startswith("text/html")
            passes = error.from_agent or (400 <= reply.status < 500 and not is_page)
            verbatim = self._without_relay_urls(reply) if passes else None
            raise error.mark(
                verbatim=verbatim, needs_rediscovery=error.needs_rediscovery and bool(operation)
            ) from None
        except Malformed as fault:
            if operation and not isinstance(fault, Untranslatable):
                raise fault.blame_agent() from None
            if operation in SENDS and self._guarantees.keeps_index_for(self._agent):
                await self._index_outline(self._result_in(fault))
            changed = None
        if changed is None or operation is None:
            await self._edge.pass_reply(self._without_relay_urls(reply))
        else:
            self._exchange.is_repaired = True
            written = self._dialect.write_result(operation, changed)
            body = self._binding.reply(self._request.id, written, operation)
            await self._edge.send_reply(self._exchange.without_relay_urls(body), reply.headers)

    async def _index_and_repair(self, operation: Operation, result: Any, body: bytes) -> Any:
        """The hub result to write in place of the reply, or None if that can pass as it is."""
        call, push = self._call, self._guarantees.push
        if operation is Operation.DELETE_PUSH:
            with suppress(A2AError):
                await push.revoke(call, self._known.task_id, call.params.get("id", ""))
        if operation in PUSH_CALLS:
            if operation is Operation.DELETE_PUSH or not shows_relay(body):
                return None
            return await push.restore_caller_configs(
                call, self._dialect.read_result(operation, result, self._known)
            )
        self._exchange.note_ids(result)
        is_native = self._is_native(result, wrapped=operation is Operation.SEND)
        if is_native:
            if operation is not Operation.LIST and self._guarantees.keeps_index_for(self._agent):
                await self._index_outline(result)
            return None
        hub = self._dialect.read_result(operation, result, self._known)
        if operation is not Operation.LIST:
            await self._index(hub if isinstance(hub, Event) else Event(TASK, hub))
        return hub

    async def _stream(self, source: EventSource) -> None:
        self._exchange.expect_stream()
        with closing(source):
            while source.is_open:
                written: list[bytes] = []
                try:
                    for data, sse_fields in await source.read():
                        written += await self._event(data, sse_fields)
                finally:
                    if written:
                        self._call.is_accepted = True
                        await self._exchange.send_events(written)
        await self._edge.end_stream()

    async def _event(self, data: bytes, sse_fields: bytes) -> list[bytes]:
        unchanged = self._binding.frame(data, sse_fields)
        if self._call.operation is None or self._agent.is_filler(data, sse_fields):
            return [unchanged]
        try:
            result = self._agent.open_event(data, sse_fields)
            self._call.is_accepted = True
            if not self._exchange.task_id:
                self._exchange.note_ids(result)
            is_native = self._is_native(result, wrapped=True)
            event = None if is_native else self._dialect.read_event(result, self._known)
        except A2AError as error:
            raise error.mark(verbatim=conceal(unchanged)) from None
        except Malformed as fault:
            if not isinstance(fault, Untranslatable):
                raise fault.blame_agent() from None
            result, event = self._result_in(fault), None
        if event is None:
            if self._guarantees.keeps_index_for(self._agent):
                await self._index_outline(result)
            return [unchanged]
        await self._index(event)
        self._exchange.is_repaired = True
        event.last |= event.kind == STATUS_UPDATE and event.value["status"]["state"] in FINAL
        self._writer = self._writer or self._binding.stream_writer(self._request.id)
        written: list[bytes] = []
        self._writer.write([event], written)
        return written

    def _is_native(self, result: Any, *, wrapped: bool) -> bool:
        # fasta2a's client expects its own shapes, and protobuf has only one shape.
        if self._request.is_fasta2a_shaped or self._binding.is_protobuf:
            return True
        return self._dialect.name in possible_dialects(result, wrapped=wrapped)

    def _result_in(self, fault: Malformed) -> Any:
        """A value that cannot be translated does not hide the ids beside it."""
        with suppress(A2AError, Malformed):
            if isinstance(fault, Untranslatable):
                return self._binding.open_reply(fault.approximate_value, 200)
        return None

    async def _index_outline(self, result: Any) -> None:
        """Indexes the ids and state alone, so that a task with unreadable content has an owner."""
        if event := read_outline(result, self._dialect.reply_reader, self._known):
            await self._index(event)

    async def _index(self, event: Event) -> None:
        if event.kind in (TASK, STATUS_UPDATE):
            task = tasks.blank(event.task_id, event.value["contextId"])
            task["status"] = event.value["status"]
            await self._guarantees.index(self._call, self._agent, task, created=self._creates)
            self._creates = False
        elif self._call.operation in SENDS:
            await self._guarantees.index_ids(self._call, self._agent, [event])

    def _without_relay_urls(self, reply: Reply) -> Reply:
        """A reply with no relay URL in it. If it had one, its digests no longer hold."""
        if (body := self._exchange.without_relay_urls(reply.body)) is reply.body:
            return reply
        headers = CIMultiDict(reply.headers)
        for name in DIGEST_HEADERS:
            headers.popall(name, None)
        return reply._replace(headers=headers, body=body)
