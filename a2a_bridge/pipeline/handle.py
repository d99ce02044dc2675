"""A call's whole way."""

import asyncio
from time import perf_counter

from a2a_bridge.pipeline.admit import admit
from a2a_bridge.pipeline.authenticate import authenticate
from a2a_bridge.pipeline.authorize import authorize
from a2a_bridge.pipeline.choose_instance import choose_instance
from a2a_bridge.pipeline.decode import decode
from a2a_bridge.pipeline.exchange import Edge, Exchange
from a2a_bridge.pipeline.observers import observe
from a2a_bridge.pipeline.plan import plan
from a2a_bridge.pipeline.record import record
from a2a_bridge.pipeline.retry import retry
from a2a_bridge.pipeline.route import Route
from a2a_bridge.pipeline.send import has_caller_left, send, send_failure
from a2a_bridge.protocol.errors import A2AError


async def handle(route: Route, edge: Edge) -> None:
    """Answers one call through its edge. Raises only if the caller has left."""
    exchange = Exchange(route, edge, edge.request, asyncio.current_task(), perf_counter())
    if route.observers:
        observe(exchange)  # It is traced or tapped.
    try:
        await admit(exchange)  # Is there room for it?
        await authenticate(exchange)  # Who makes it?
        await decode(exchange)  # What does it ask?
        if route.ownership:
            await authorize(exchange)  # Are the tasks that it names its caller's?
        if route.instances:
            await choose_instance(exchange)  # Which instance has them?
        await plan(exchange)  # To which interface of the agent, translated or passed through?
        try:
            await send(exchange)  # To the agent, and its answer to the caller.
        except A2AError as failure:
            await retry(exchange, failure)  # Is there a better way? If not, it raises.
            await send(exchange)
        exchange.has_succeeded = True
    except (Exception, asyncio.CancelledError) as failure:
        if has_caller_left(exchange, failure):
            raise
        await send_failure(exchange, failure)
    finally:
        record(exchange)
