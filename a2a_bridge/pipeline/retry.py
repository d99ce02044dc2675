"""Retry: plans once more for a call that the agent did not act on, if there is a better way."""

from a2a_bridge.pipeline.authenticate import build_call
from a2a_bridge.pipeline.choose_instance import choose_again
from a2a_bridge.pipeline.decode import open_envelope
from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.pipeline.plan import plan, plan_with, task_named
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError

# An agent may refuse a 0.1 caller's own task id, or its null request id, before it looks.
_NOT_ITS_TASK = (errors.TASK_NOT_FOUND, errors.INVALID_PARAMS, errors.INVALID_REQUEST)


async def retry(exchange: Exchange, failure: A2AError) -> None:
    """Raises the failure, unless it has made a new plan."""
    if exchange.route.instances and await choose_again(exchange, failure):
        build_call(exchange)
        open_envelope(exchange)
        await plan(exchange)
        return
    refused, client, request = exchange.call, exchange.agent_client, exchange.request
    may_be_alias = (
        request.alternative_binding
        and request.alternative_binding.dialect.traits.callers_name_tasks
    )
    may_be_alias = may_be_alias and failure.kind in _NOT_ITS_TASK
    if refused.is_accepted or not client or not (failure.needs_rediscovery or may_be_alias):
        raise failure
    build_call(exchange)  # The first try has changed the call's headers.
    call = exchange.call
    call.operation, call.tenant = refused.operation, refused.tenant
    if failure.needs_rediscovery:
        client = await exchange.instance.rediscover(client, request.binding, call, failure)
    if not client or exchange.body is None:
        raise failure
    open_envelope(exchange)
    if not failure.needs_rediscovery:
        aliases = exchange.route.guarantees.aliases
        if not (request.alternative_binding and await aliases.knows(call, task_named(request))):
            raise failure
        request.binding, request.alternative_binding = request.alternative_binding, None
    tried = exchange.agent_client
    plan_with(exchange, client)
    if failure.needs_rediscovery and exchange.agent_client is tried:
        raise failure
