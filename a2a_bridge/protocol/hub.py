"""The values that cross the layers: A2A 1.0 objects, and the calls and events that carry them."""

from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from math import inf
from typing import Any, Final, NotRequired, TypedDict

from multidict import CIMultiDict

from a2a_bridge.protocol.vocabulary import ENUMS

Json = dict[str, Any]


def _states(phase: str) -> frozenset[str]:
    return frozenset(state.hub for state in ENUMS.states.values() if state.phase == phase)


ACTIVE = _states("active")
INTERRUPTED = _states("interrupted")
TERMINAL = _states("terminal")
STATES = frozenset(state.hub for state in ENUMS.states.values())
UNKNOWN = ENUMS.states["unknown"].hub
WORKING = ENUMS.states["working"].hub
COMPLETED = ENUMS.states["completed"].hub
AGENT = ENUMS.roles["agent"].hub
INPUT_REQUIRED = ENUMS.states["input_required"].hub
# Where a version marks the end of a stream, a status update in one of these states is that end.
FINAL = TERMINAL | {INPUT_REQUIRED}

TASK: Final = "task"
MESSAGE: Final = "message"
STATUS_UPDATE: Final = "statusUpdate"
ARTIFACT_UPDATE: Final = "artifactUpdate"


class Operation(StrEnum):
    SEND = auto()
    STREAM = auto()
    SUBSCRIBE = auto()
    CANCEL = auto()
    GET = auto()
    LIST = auto()
    SET_PUSH = auto()
    GET_PUSH = auto()
    LIST_PUSH = auto()
    DELETE_PUSH = auto()
    EXTENDED_CARD = auto()


SENDS = frozenset({Operation.SEND, Operation.STREAM})
STREAMS = frozenset({Operation.STREAM, Operation.SUBSCRIBE})
PUSH_CALLS = frozenset(
    {Operation.SET_PUSH, Operation.GET_PUSH, Operation.LIST_PUSH, Operation.DELETE_PUSH}
)
READS = frozenset(Operation) - SENDS - {Operation.CANCEL, Operation.SET_PUSH, Operation.DELETE_PUSH}


# These name the fields that the bridge works with. All others travel along unnamed.
class Message(TypedDict):
    messageId: str
    role: str
    parts: list[Json]
    taskId: NotRequired[str]
    contextId: NotRequired[str]


class Artifact(TypedDict):
    artifactId: str
    parts: list[Json]


class Status(TypedDict):
    state: str
    message: NotRequired[Message]
    timestamp: NotRequired[str]


class Task(TypedDict):
    id: str
    contextId: str
    status: Status
    artifacts: NotRequired[list[Artifact]]
    history: NotRequired[list[Message]]
    metadata: NotRequired[Json]


@dataclass(slots=True)
class Event:
    """A stream event, or the reply to a send. `last` stands in for the `final` that 1.0 lacks."""

    kind: str
    value: Any
    last: bool = False

    @property
    def task_id(self) -> str:
        return str(self.value.get("id" if self.kind == TASK else "taskId", ""))


# All the events from one read of the socket move together, and leave in one write.
Batches = AsyncGenerator[list[Event], None]


@dataclass(frozen=True, slots=True)
class Traits:
    """What a caller expects, or what an agent does. The bridge supplies the difference.

    A caller has its version's. An agent starts with those, and they change as it is seen to differ.
    """

    webhook_dialect: str
    can_block: bool = True  # A send can be told to wait.
    blocks_by_default: bool = False  # A send does wait, unless it is told not to.
    rejects_finished_tasks: bool = False  # A message to a finished task gets 1.0's error.
    checks_capabilities: bool = False  # A call that the card does not allow gets 1.0's error.
    # With no `historyLength` a task shows all its history, and with 0 none.
    has_1_0_history_length: bool = False
    lists_tasks: bool = False
    stream_opens_with_task: bool = False  # A stream opens with a Task.
    has_tenants: bool = False
    sends_version_header: bool = False  # Each request has an A2A-Version header.
    # An error before a stream's first event may come as a plain HTTP reply.
    reads_plain_stream_errors: bool = False
    has_default_push_config: bool = False  # A push config needs no id.
    push_id_names_config: bool = False  # In a JSON-RPC push call, `id` is not the task's.
    notifies_whole_tasks: bool = False
    callers_name_tasks: bool = False
    numbers_artifacts: bool = False  # An artifact has an index, and no id.
    # The rest can be known of an agent only from what it does.
    # It takes the version's method names but not its shapes, as fasta2a 2 does with 0.3's.
    takes_only_method_names: bool = False
    needs_history_length: bool | None = None  # It shows no history without one.
    subscribes_with_snapshot: bool | None = None  # Its own subscription opens with a Task.


@dataclass(slots=True)
class Call:
    """One operation on its way to the agent.

    `operation` is None until the call is planned, and for an extension's method.
    """

    operation: Operation | None
    params: Json
    traits: Traits
    headers: CIMultiDict[str] = field(default_factory=CIMultiDict)
    query: str = ""
    identity: str = ""  # blank for an anonymous caller
    tenant: str = ""
    extensions: tuple[str, ...] = ()
    alias: str = ""  # the caller's own name for the task, where callers choose one
    reply_headers: Mapping[str, str] | None = None
    is_accepted: bool = False  # the agent has accepted it, so it must not be made again
    # Calling this ends the wait, and answers with the task as it stands.
    answer_now: Callable[[], None] | None = None
    # For a 0.1 agent, this maps the id made from an artifact's index to the latest artifact there.
    artifact_id_by_index: dict[Any, Any] = field(default_factory=dict)
    identity_rotates: bool = False  # it comes from an unverified token, and ends with that token
    # The verified caller's name, for people to read; `identity` tells them apart.
    caller_name: str = ""
    # This call need not store the owner and instance of these task ids, or (task, context) pairs.
    stored_ids: tuple[str, ...] = ()
    observers: tuple[Any, ...] = ()  # They see its requests, while it is traced or tapped.
    deadline: float = inf  # Its caller gives up at this time, on the monotonic clock.

    def subcall(self, operation: Operation, params: Json) -> "Call":
        """A call of the bridge's own, made with this caller's credentials."""
        headers = self.headers.copy()
        # A gateway would answer the caller's real call with what it remembers of this one.
        headers.popall("Idempotency-Key", None)
        if self.reply_headers:
            _add_session(headers, self.reply_headers)
        call = Call(operation, params, self.traits, headers, self.query, self.identity, self.tenant)
        call.artifact_id_by_index, call.caller_name = self.artifact_id_by_index, self.caller_name
        call.observers = self.observers
        return call


def _add_session(headers: CIMultiDict[str], reply_headers: Mapping[str, str]) -> None:
    """Adds what the agent, or its load balancer, gave to tie later calls to this one."""
    given = []
    for name, text in reply_headers.items():
        if name.lower() == "set-cookie" and text.isascii():
            given.append(text.partition(";")[0])
        elif "session" in name.lower() and text.isascii():
            headers[name] = text
    if given:
        pairs = ";".join([*headers.getall("Cookie", ()), *given]).split(";")
        cookies = {pair.partition("=")[0].strip(): pair.strip() for pair in pairs}
        headers["Cookie"] = "; ".join(filter(None, cookies.values()))
