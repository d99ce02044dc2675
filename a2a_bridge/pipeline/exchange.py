"""What the steps share: the edge that a call came by, and all that is known of the call so far."""

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from multidict import CIMultiDict, MultiMapping, istr

from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.buffers import BUFFERS, RETRIED_BYTES
from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.transport import Reply
from a2a_bridge.callers.tokens import VerifiedCaller
from a2a_bridge.protocol.bindings import CallerRequest
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call
from a2a_bridge.protocol.named_ids import ids_in
from a2a_bridge.protocol.references import References
from a2a_bridge.webhooks.urls import TILDE, conceal

if TYPE_CHECKING:
    from a2a_bridge.pipeline.observers import CallObserver
    from a2a_bridge.pipeline.route import Route

_USER_AGENT = istr("User-Agent")


class Edge(Protocol):
    """One caller's side of one call. A write to a caller who has left raises `ConnectionError`."""

    request: CallerRequest  # It holds what is known before the body is read.
    peer: str

    @property
    def headers(self) -> MultiMapping[str]: ...

    def headers_for_agent(self) -> CIMultiDict[str]:
        """A new copy of those that are meant for the agent and not for this hop."""

    def api_key(self, location: str, name: str) -> str:
        """What the caller gives in a header, query parameter or cookie, as a card names them."""

    def certificate(self) -> bytes:
        """The caller's own, in DER, if it has shown one."""

    def base_url(self) -> str:
        """The bridge's URL as this caller reaches it."""

    def read_body(self, limit: int) -> Awaitable[bytes]: ...

    async def send_reply(self, body: bytes, agent_headers: Mapping[str, str] | None) -> None: ...

    async def pass_reply(self, reply: Reply) -> None:
        """Sends the agent's own status, headers and body."""

    def expect_stream(self, call: Call, *, passes_through: bool) -> None:
        """The stream opens with its first event, and takes `call.reply_headers` then."""

    def send_events(self, events: list[bytes]) -> Awaitable[None]:
        """Waits while the caller is behind, which in turn holds back the agent."""

    async def end_stream(self) -> None: ...

    async def send_error(self, error: A2AError) -> None: ...


@dataclass(slots=True, eq=False)
class Exchange:
    route: "Route"
    edge: Edge
    request: CallerRequest
    handler_task: asyncio.Task[Any] | None
    started_at: float
    call: Call = field(init=False)  # `authenticate` makes it, and the next steps fill it in.
    verified_caller: VerifiedCaller | None = (
        None  # The route's `auth` has accepted its credentials.
    )
    body: bytes | None = None  # Once `release_body` has let it go, the call is not retried.
    references: References | None = None  # They are read only for ownership and instances.
    # A 0.1 caller chose this task id, and owns no task of the agent's by it. `send` settles it.
    unclaimed_task_id: str = ""
    instance: Agent = field(init=False)
    can_use_any_instance: bool = False  # Another instance could take it.
    agent_client: AgentClient | None = None
    passes_through: bool = False
    is_repaired: bool = False  # It was to pass through, but the answer could not pass as it was.
    is_stream: bool = False
    has_succeeded: bool = False
    is_aborted: bool = False
    error: A2AError | None = None
    task_id: str = ""
    context_id: str = ""
    observers: tuple["CallObserver", ...] = ()

    @property
    def caller_name(self) -> str:
        """The verified caller's name. A call that is turned away may not have got so far."""
        return self.call.caller_name if hasattr(self, "call") else ""

    @property
    def plan_name(self) -> str:
        return "pass_through" if self.passes_through else "translate"

    def user_agent_and_address(self) -> tuple[str, str]:
        """The evidence knows an unverified client by these."""
        edge, proxies, address = self.edge, self.route.proxies, self.edge.peer
        if proxies.trusts(address):
            address = proxies.client_address(address, edge.headers)[:64]
        return edge.headers.get(_USER_AGENT, "")[:120], address

    def __post_init__(self) -> None:
        if isinstance(self.route.agent, Agent):
            self.instance = self.route.agent

    def release_body(self) -> None:
        """New work keeps a large one until an instance has it, in case it must go to another."""
        if len(self.body or b"") <= RETRIED_BYTES:
            return
        if self.can_use_any_instance:
            BUFFERS.for_request().on_sent = self._drop_body
        else:
            self._drop_body()

    def _drop_body(self) -> None:
        self.body, self.can_use_any_instance = None, False

    def note_ids(self, value: Any) -> None:
        """Keeps for the record the first ids that the params, a result or an event name."""
        if not (self.task_id and self.context_id):
            task_id, context_id = ids_in(value)
            self.task_id, self.context_id = self.task_id or task_id, self.context_id or context_id

    def abort(self) -> None:
        """Ends the call because the bridge is stopping: with its task if it has one."""
        self.is_aborted = True
        if self.agent_client and self.call.answer_now:
            self.call.answer_now()
        elif self.handler_task:
            self.handler_task.cancel()

    def without_relay_urls(self, body: bytes) -> bytes:
        return conceal(body, keeps_length=self.request.binding.is_protobuf)

    def expect_stream(self) -> None:
        self.route.stats.open_streams += not self.is_stream
        self.is_stream = True
        self.edge.expect_stream(self.call, passes_through=self.passes_through)

    def send_events(self, events: list[bytes]) -> Awaitable[None]:
        self.route.stats.events += len(events)
        if self.call.is_accepted:  # It will not be sent again, and a stream may be long.
            self.body = None
        if TILDE in b"".join(events):
            events = list(map(self.without_relay_urls, events))
        return self.edge.send_events(events)
