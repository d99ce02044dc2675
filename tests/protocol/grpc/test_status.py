"""Statuses over a real connection, to and from the Python SDK and grpcio itself."""

import socket
from contextlib import asynccontextmanager

import grpc
import pytest
from a2a.client.transports.grpc import GrpcTransport
from a2a.compat.v0_3.grpc_transport import CompatGrpcTransport
from a2a.types import AgentCard, GetTaskRequest
from a2a.utils import errors as sdk

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.bindings.grpc import trailer
from a2a_bridge.protocol.bindings.grpc.methods import METHODS
from a2a_bridge.protocol.bindings.grpc.status import Status, read_status, write_status
from a2a_bridge.protocol.dialects import details
from a2a_bridge.protocol.hub import Operation
from a2a_bridge.protocol.losses import LOSSES

GET = Operation.GET
NO_PROXY = [("grpc.enable_http_proxy", 0)]
INFO = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "domain": "a2a-protocol.org"}
both_versions = pytest.mark.parametrize("version", METHODS)


@asynccontextmanager
async def channel_to(answer, version="1.0"):
    """A server whose one method ends with a status, or replies with bytes."""

    async def handle(request, context):
        if type(answer) is bytes:
            return answer
        trailers = ((trailer.KEY, answer.details),) if answer.details else ()
        return await context.abort(grpc.StatusCode[answer.code], answer.message, trailers)

    _, service, method = METHODS[version][GET].path.split("/")
    handlers = {method: grpc.unary_unary_rpc_method_handler(handle)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(service, handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    try:
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}", NO_PROXY) as channel:
            yield channel
    finally:
        await server.stop(0)


async def status_of(channel, version="1.0", request=b""):
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await channel.unary_unary(METHODS[version][GET].path)(request)
    trailers = dict(tuple(caught.value.trailing_metadata()))
    return Status(caught.value.code().name, caught.value.details(), trailers.get(trailer.KEY, b""))


def there_and_back(error, version):
    return read_status(write_status(error, version), version, GET)


@both_versions
@pytest.mark.parametrize("expected", sdk.A2A_ERROR_REASONS)
async def test_the_python_sdk_types_each_error(version, expected):
    error = errors.BY_CODE[sdk.JSON_RPC_ERROR_CODE_MAP[expected]](" why: é% ", {"n": 1})
    transport = GrpcTransport if version == "1.0" else CompatGrpcTransport
    async with channel_to(write_status(error, version), version) as channel:
        with pytest.raises(expected, match="why: é%"):
            await transport(channel, AgentCard()).get_task(GetTaskRequest(id="t"))


@both_versions
@pytest.mark.parametrize("kind", errors.BY_CODE.values(), ids=lambda kind: kind.name)
def test_each_error_survives(version, kind):
    back = there_and_back(kind("Why: because"), version)
    assert (back.kind, back.code, back.message) == (kind, kind.code, "Why: because")
    assert back.from_agent


@both_versions
@pytest.mark.parametrize("kind", [*errors.DENIALS.values(), errors.AGENT_TIMEOUT])
def test_a_stated_fault_of_the_way_survives(version, kind):
    back = there_and_back(kind("why"), version)
    assert (back.kind, back.status, back.had_no_effect) == (
        kind,
        kind.status,
        kind("").had_no_effect,
    )


@both_versions
@pytest.mark.parametrize("code", [-32001, -32050, 42])
@pytest.mark.parametrize("data", [{"n": 1, "deep": [None]}, {"@type": "x"}, "text", [1]], ids=str)
def test_an_agents_own_code_and_data_survive(version, code, data):
    error = errors.agent_error(code, "why", data)
    back = there_and_back(error, version)
    assert (back.code, details.untyped(back)) == (code, details.untyped(error))


def test_typed_details_survive():
    data = [
        INFO | {"reason": "INVALID_PARAMS", "metadata": {"a": "b"}},
        *errors.Malformed("id", "is required").blame_caller().data,
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "3s"},
        {"@type": "example.com/Own", "n": 1},
    ]
    assert there_and_back(errors.INVALID_PARAMS("why", data), "1.0").data == data


@pytest.mark.parametrize(
    "odd", [{"domain": "example.com"}, {"reason": "OWN"}, {"metadata": {"n": 1}}, {"more": 1}]
)
def test_an_error_info_that_clients_cannot_type_follows_one_that_they_can(odd):
    lead = INFO | {"reason": "TASK_NOT_FOUND"}
    back = there_and_back(errors.TASK_NOT_FOUND("why", [lead | odd]), "1.0")
    assert back.data == [lead, lead | odd]


@both_versions
@pytest.mark.parametrize("text", ["x" * 10**5, "😀" * 10**5, "\ud83d" * 10**5], ids=len)
@pytest.mark.parametrize("data", ["y" * 1800, "y" * 10**5, 2**70 + 1], ids=["fits", "long", "odd"])
async def test_a_huge_error_still_arrives_as_itself(version, text, data):
    before = LOSSES.copy()
    written = write_status(errors.TASK_NOT_FOUND(text, data), version)
    async with channel_to(written, version) as channel:
        for _ in range(10):  # Past its soft limit, grpcio refuses at random.
            assert await status_of(channel, version) == written
    back = read_status(written, version, GET)
    assert back.kind is errors.TASK_NOT_FOUND
    assert ((LOSSES - before)["error.data"] == 1) != (details.untyped(back) == {"value": data})


@pytest.mark.parametrize(
    ("code", "text", "operation", "kind"),
    [
        ("UNIMPLEMENTED", "TaskNotCancelableError: why", "cancel", "task_not_cancelable"),
        ("INTERNAL", "JSONParseError: why", "send", "parse_error"),
        ("FAILED_PRECONDITION", "why", "cancel", "task_not_cancelable"),
        ("FAILED_PRECONDITION", "why", "extended_card", "extended_card_not_configured"),
        ("UNIMPLEMENTED", "why", "set_push", "push_not_supported"),
        ("UNIMPLEMENTED", "why", "stream", "unsupported_operation"),
        ("NOT_FOUND", "why", "get", "task_not_found"),
        ("INVALID_ARGUMENT", "why", "send", "invalid_params"),
        ("UNKNOWN", "why", "send", "internal_error"),
        ("UNAUTHENTICATED", "why", "send", "unauthenticated"),
        ("PERMISSION_DENIED", "why", "send", "forbidden"),
        ("RESOURCE_EXHAUSTED", "why", "send", "rate_limited"),
    ],
)
def test_what_0_3_servers_write_is_read(code, text, operation, kind):
    error = read_status(Status(code, text), "0.3", Operation(operation))
    assert (error.kind.name, error.message, error.from_agent) == (kind, "why", True)
    assert error.had_no_effect == (kind not in ("internal_error", "rate_limited"))
    assert not error.needs_rediscovery


def test_an_id_that_looks_like_an_address_is_still_not_found():
    status = Status("NOT_FOUND", "Task not found: dns:1")
    assert read_status(status, "0.3", GET).kind is errors.TASK_NOT_FOUND


def test_a_damaged_trailer_leaves_the_status_to_go_by():
    assert read_status(Status("NOT_FOUND", "", b"\xff"), "1.0", GET).kind is errors.TASK_NOT_FOUND


@both_versions
async def test_the_other_versions_service_is_a_sign_of_change(version):
    (other,) = METHODS.keys() - {version}
    async with channel_to(b"", other) as channel:
        error = read_status(await status_of(channel, version), version, GET)
    assert (error.kind, error.needs_rediscovery, error.had_no_effect) == (
        errors.METHOD_NOT_FOUND,
        True,
        True,
    )


async def test_an_agent_that_is_down_had_no_effect_and_keeps_its_address():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        async with grpc.aio.insecure_channel(address, NO_PROXY) as channel:
            status = await status_of(channel)
    error = read_status(status, "1.0", GET)
    assert (error.kind, error.had_no_effect) == (errors.AGENT_FAILED, True)
    assert address in error.cause
    assert address not in error.message
    passed_on = read_status(status, "1.0", GET, is_connected=True)
    assert not passed_on.had_no_effect
    assert address not in passed_on.message


@pytest.mark.parametrize("code", ["UNAVAILABLE", "UNKNOWN", "CANCELLED", "DEADLINE_EXCEEDED"])
def test_a_call_that_broke_may_have_had_an_effect(code):
    error = read_status(Status(code, "Stream removed (ipv4:10.0.0.7:50051)"), "1.0", GET)
    assert not error.had_no_effect
    assert "10.0.0.7" not in error.message


async def test_only_a_request_that_is_too_large_had_no_effect():
    async with channel_to(bytes(5_000_000)) as channel:
        request = read_status(await status_of(channel, request=bytes(5_000_000)), "1.0", GET)
        reply = read_status(await status_of(channel), "1.0", GET)
    assert (request.kind, request.had_no_effect) == (errors.TOO_LARGE, True)
    assert (reply.kind, reply.had_no_effect) == (errors.AGENT_FAILED, False)
