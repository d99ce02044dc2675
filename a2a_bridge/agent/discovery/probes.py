"""Reads that change nothing, and what their answers show of an agent."""

import uuid
from contextlib import suppress
from enum import IntEnum, auto

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.transport import Reply
from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.bindings import AgentRequest
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import Call, Json, Operation

_WRONG_VERSION = (errors.METHOD_NOT_FOUND, errors.VERSION_NOT_SUPPORTED, errors.INVALID_REQUEST)
_DENIAL_STATUSES = (401, 402, 403)
_LACKS_CREDENTIALS = (errors.CREDENTIALS_REFUSED, errors.TOKEN_UNAVAILABLE)


class ProbeResult(IntEnum):
    """What a probe showed, from the least telling to the most."""

    NOTHING = auto()
    OTHER_VERSION = auto()
    BUSY = auto()
    DENIED = auto()
    PLAUSIBLE_ANSWER = auto()  # It is a result, or an A2A error that refuses no version.
    EXPECTED_ANSWER = auto()  # It is TaskNotFoundError, since the task is made up.


async def probe_missing_task(
    client: AgentClient, caller_call: Call | None, operation: Operation = Operation.GET
) -> A2AError | None:
    """The error that the agent gives for a task that does not exist."""
    nothing = str(uuid.uuid4())
    params: Json = {"id": nothing} | ({} if operation is Operation.GET else {"taskId": nothing})
    try:
        await client.ask(_probe(client, caller_call, operation, params))
    except A2AError as error:
        if error.kind is errors.AGENT_TIMEOUT and not client.card:
            raise
        return error
    return None


def probe_result(error: A2AError | None) -> ProbeResult:
    if error is None:
        return ProbeResult.PLAUSIBLE_ANSWER
    if error.kind is errors.TASK_NOT_FOUND:
        return ProbeResult.EXPECTED_ANSWER
    if error.kind in (errors.RATE_LIMITED, errors.AGENT_TIMEOUT):
        return ProbeResult.BUSY
    if error.status in _DENIAL_STATUSES or error.kind in _LACKS_CREDENTIALS:
        return ProbeResult.DENIED
    if not error.from_agent:
        return ProbeResult.NOTHING
    return (
        ProbeResult.OTHER_VERSION if error.kind in _WRONG_VERSION else ProbeResult.PLAUSIBLE_ANSWER
    )


async def refuses_unknown_methods(client: AgentClient, caller_call: Call | None) -> bool:
    """Whether a JSON-RPC endpoint follows the rules, and does not merely take some method names."""
    envelope = {"jsonrpc": "2.0", "id": 1, "method": f"tasks/{uuid.uuid4()}", "params": {}}
    reply = await _send(client, caller_call, AgentRequest("POST", "", "", jsontext.dumps(envelope)))
    try:
        client.open_reply(reply)
    except (A2AError, Malformed) as error:
        return isinstance(error, A2AError) and error.kind in _WRONG_VERSION
    return False


async def encodes_files_twice(client: AgentClient, caller_call: Call | None) -> bool:
    """For 0.3. On HTTP+JSON the servers that do, Python's and Java's, put no code in an error."""
    if client.binding.is_grpc:  # Here all do but JavaScript's, which is known by its wording.
        refusal = await probe_missing_task(client, caller_call)
        return not (refusal and refusal.message.startswith("Task not found: "))
    request = client.binding.request(Operation.GET, {"id": str(uuid.uuid4())})
    reply = await _send(client, caller_call, request)
    with suppress(Malformed):
        if reply.status == 404 and type(error := jsontext.loads(reply.body)) is dict:
            return "code" not in error and bool(error.keys() & {"message", "error"})
    return reply.headers.get("Server", "").startswith(("uvicorn", "hypercorn"))


async def _send(client: AgentClient, caller_call: Call | None, request: AgentRequest) -> Reply:
    call = _probe(client, caller_call, Operation.GET, {})
    call.headers.update({"Content-Type": "application/json", "Accept": "application/json"})
    reply = await client.forward(call, request)
    assert isinstance(reply, Reply)
    return reply


def _probe(
    client: AgentClient, caller_call: Call | None, operation: Operation, params: Json
) -> Call:
    """What it finds holds for all, so it takes a caller's credentials but not its tenant."""
    call = (
        caller_call.subcall(operation, params)
        if caller_call
        else Call(operation, params, client.traits)
    )
    call.tenant, call.traits = "", client.traits
    # A server may drop the connection of a failed probe, so no real message may reuse it.
    call.headers["Connection"] = "close"
    return call
