"""A call that goes through the hub."""

from contextlib import aclosing

from aiohttp import web

from a2a_bridge.agent import Link
from a2a_bridge.protocol.bindings import StreamWriter
from a2a_bridge.protocol.clients import recognise_client
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import STREAMS, Call, Operation
from a2a_bridge.server.responder import Responder
from a2a_bridge.server.route import Route


def read_params(call: Call, responder: Responder) -> None:
    """Moves the caller's params into the call, as hub values."""
    incoming = responder.incoming
    assert incoming.operation
    if incoming.inexact:
        raise incoming.inexact
    params, incoming.params = incoming.params, None
    try:
        call.params = incoming.binding.dialect.read_params(incoming.operation, params)
    except Malformed as fault:
        raise (fault if fault.field else fault.within("params")).blame_caller() from None
    call.tenant = call.params.pop("tenant", "") or incoming.path_tenant


async def translate(
    route: Route, call: Call, agent: Link, responder: Responder
) -> web.StreamResponse:
    binding, call_id, operation = responder.incoming.binding, responder.incoming.id, call.operation
    assert operation
    if operation in STREAMS:
        responder.expect_stream()
        writer = StreamWriter(binding, call_id)
        async with aclosing(route.keeper.stream(call, agent)) as batches:
            async for events in batches:
                await responder.events(*writer.write(events))
                events.clear()  # or a quiet stream would hold its last batch
        return await responder.end_stream()
    result = await route.keeper.answer(call, agent)
    if operation is Operation.EXTENDED_CARD:
        base_url = route.proxies.base_url(responder.request)
        client = recognise_client(responder.request.headers)
        result = route.cards.written(result, base_url, binding.version, client)
        call.reply_headers = {"Cache-Control": "no-store"}
    result = binding.reply(call_id, binding.dialect.write_result(operation, result))
    return await responder.reply(result)
