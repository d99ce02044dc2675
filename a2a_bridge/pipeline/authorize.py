"""Authorize: refuses a call that names a task or context which is not its caller's."""

from a2a_bridge.callers.ownership import Ownership, not_found
from a2a_bridge.pipeline.authenticate import build_call
from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import SENDS
from a2a_bridge.protocol.references import References, all_references_in


async def authorize(exchange: Exchange) -> None:
    route, ownership = exchange.route, exchange.route.ownership
    assert ownership
    named = exchange.references = _references(exchange)
    if not (route.agent.main and route.agent.main.is_settled):
        # The card names the usual tenant and where API keys are, and may need those to be shown.
        await route.agent.client_for(None, exchange.call)
        build_call(exchange)
    exchange.call.tenant = named.tenant
    if exchange.request.operation in SENDS:
        ownership.check_writable()
    if named.tasks or named.referenced_tasks:
        await _check_tasks(exchange, ownership, named)
    for context_id in named.contexts:
        if not await ownership.claim_context(exchange.call, context_id):
            raise not_found()


async def claim_chosen_id(exchange: Exchange) -> None:
    """On a 0.1 agent a chosen id is a real task's, and is claimed. Elsewhere it is an alias."""
    call, agent, ownership = exchange.call, exchange.agent_client, exchange.route.ownership
    assert agent and ownership
    if call.traits.callers_name_tasks and not agent.traits.callers_name_tasks:
        return
    if not (
        call.operation in SENDS
        and await ownership.claim_task(call, agent, exchange.unclaimed_task_id)
    ):
        raise not_found()
    exchange.unclaimed_task_id = ""


def _references(exchange: Exchange) -> References:
    request = exchange.request
    if request.operation is None:
        raise errors.METHOD_NOT_FOUND(
            "Method not found. The bridge cannot tell whose task it concerns, and so refuses it"
        )
    if request.untranslatable:  # Its strings are not known exactly.
        raise request.untranslatable
    content_type = ";".join(exchange.edge.headers.getall("Content-Type", ()))
    try:
        return all_references_in(request, content_type)
    except Malformed as fault:
        raise fault.blame_caller() from None


async def _check_tasks(exchange: Exchange, ownership: Ownership, named: References) -> None:
    call, main = exchange.call, exchange.route.agent.main
    usual_tenant, others = main.tenant if main else "", named.tasks[1:] + named.referenced_tasks
    for task_id in named.tasks[:1]:
        if await ownership.owns_task(call, task_id, usual_tenant):
            call.stored_ids = (task_id,)
        elif await _is_chosen_id(exchange, task_id):
            exchange.unclaimed_task_id = task_id
        else:
            raise not_found()
    for task_id in dict.fromkeys(others):
        if not await ownership.owns_task(call, task_id, usual_tenant):
            raise not_found()


async def _is_chosen_id(exchange: Exchange, task_id: str) -> bool:
    """Whether it is, or is about to be, a 0.1 caller's own name for a task."""
    request = exchange.request
    if request.operation in SENDS:
        return request.binding.dialect.traits.callers_name_tasks
    return await resolve_alias(exchange, task_id) is not None


async def resolve_alias(exchange: Exchange, name: str) -> str | None:
    """The agent's id for a task that the caller has named. Finding one settles its version."""
    request = exchange.request
    for binding in filter(None, (request.binding, request.alternative_binding)):
        if binding.dialect.traits.callers_name_tasks:
            task_id = await exchange.route.guarantees.aliases.task_of(exchange.call, name)
            if task_id is not None:
                request.binding, request.alternative_binding = binding, None
            return task_id
    return None
