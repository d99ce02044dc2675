"""Send: carries out the plan, and gives the caller the answer or the error."""

import asyncio
from contextlib import aclosing
from traceback import format_exception

import structlog

from a2a_bridge.pipeline.authorize import claim_chosen_id
from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.pipeline.passthrough import Passthrough
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import SENDS, STREAMS, Operation
from a2a_bridge.protocol.negotiation import DIGEST_HEADERS
from a2a_bridge.webhooks.urls import conceal_in

log = structlog.get_logger()


async def send(exchange: Exchange) -> None:
    route, edge, call, agent = exchange.route, exchange.edge, exchange.call, exchange.agent_client
    assert agent and exchange.body is not None
    if exchange.unclaimed_task_id:
        await claim_chosen_id(exchange)
    if exchange.passes_through:
        await Passthrough(exchange, agent).run()
        return
    _read_params(exchange)
    binding, operation = exchange.request.binding, call.operation
    assert operation
    if operation in STREAMS:
        exchange.expect_stream()
        writer = binding.stream_writer(exchange.request.id)
        async with aclosing(route.guarantees.stream(call, agent)) as batches:
            async for events in batches:
                if events and not exchange.task_id:
                    exchange.note_ids(events[0])
                written: list[bytes] = []
                try:
                    writer.write(events, written)
                finally:
                    if written:
                        await exchange.send_events(written)
                events.clear()  # A quiet stream must not hold its last batch.
                written.clear()
        await edge.end_stream()
        return
    result = await route.guarantees.answer(call, agent)
    exchange.note_ids(result)
    if operation is Operation.EXTENDED_CARD:
        result = route.cards.written(result, edge, binding.version)
        call.reply_headers = {"Cache-Control": "no-store"}
    result = binding.dialect.write_result(operation, result)
    result = binding.reply(exchange.request.id, result, operation)
    await edge.send_reply(exchange.without_relay_urls(result), call.reply_headers)


def _read_params(exchange: Exchange) -> None:
    """Moves the caller's params into the call, as hub values."""
    request, call = exchange.request, exchange.call
    assert request.operation
    if request.untranslatable:
        raise request.untranslatable
    exchange.release_body()
    params, request.params = request.params, None
    try:
        call.params = request.binding.dialect.read_params(request.operation, params)
    except Malformed as fault:
        raise (fault if fault.field else fault.within("params")).blame_caller() from None
    call.tenant = call.params.pop("tenant", "") or request.path_tenant
    for name in filter(call.headers.__contains__, DIGEST_HEADERS):
        del call.headers[name]  # It describes a body that the agent will not get.


def has_caller_left(exchange: Exchange, failure: BaseException) -> bool:
    is_cancelled = isinstance(failure, asyncio.CancelledError)
    return not exchange.is_aborted if is_cancelled else isinstance(failure, ConnectionError)


async def send_failure(exchange: Exchange, failure: BaseException) -> None:
    if isinstance(failure, A2AError):
        error = _as_not_retryable(failure) if _invites_a_repeat(exchange, failure) else failure
    elif isinstance(failure, asyncio.CancelledError) and exchange.handler_task:
        exchange.handler_task.uncancel()
        error = errors.SHUTTING_DOWN("The bridge is stopping, and timeouts.drain has passed")
    else:
        # The trace goes as text, since a host application's renderer may show local variables.
        trace = "".join(format_exception(failure))
        log.error("a call failed unexpectedly", route=exchange.route.name, exception=trace)
        error = errors.INTERNAL_ERROR("The bridge failed unexpectedly")
    exchange.error = error
    conceal_in(error)
    await exchange.edge.send_error(error)


def _invites_a_repeat(exchange: Exchange, error: A2AError) -> bool:
    """Clients and proxies send a call again after a 503, which would have the work done twice."""
    is_write = error.kind is errors.STORE_UNAVAILABLE and exchange.request.operation in SENDS
    return is_write and exchange.call.is_accepted


def _as_not_retryable(error: A2AError) -> A2AError:
    message = "The agent has the message, but the bridge's store is unavailable to keep its task"
    return errors.INTERNAL_ERROR(message).mark(status=500, cause=error.cause)
