"""Choose instance: finds the one that has the call's task or context, or else one for new work."""

from contextlib import suppress

from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.instances import Instances, was_never_sent
from a2a_bridge.pipeline.authenticate import build_call
from a2a_bridge.pipeline.authorize import resolve_alias
from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.references import References, references_in


async def choose_instance(exchange: Exchange) -> None:
    instances = exchange.route.instances
    assert instances
    named = exchange.references = exchange.references or _references(exchange)
    if instances.main is None:  # The card says where API keys are, and so who is calling.
        with suppress(A2AError):  # The call may yet be for an instance that has no weight.
            await instances.for_new_work()
        build_call(exchange)
    exchange.call.tenant = named.tenant
    agent = await _instance_for_task(exchange, instances, named.tasks[0]) if named.tasks else None
    for context_id in named.contexts:
        agent = agent or await _instance_for_context(exchange, instances, context_id)
    if agent is None:
        exchange.can_use_any_instance = True
        agent = await _instance_for_references(instances, named.referenced_tasks)
    # Two calls that bring the same new id must meet on one instance, before either is stored.
    chosen_ids = named.tasks or named.contexts or [""]
    exchange.instance = agent or await instances.for_new_work(chosen_ids[0])


async def choose_again(exchange: Exchange, failure: A2AError) -> bool:
    """Whether it has chosen another instance, for new work that never reached the first."""
    instances, failed = exchange.route.instances, exchange.instance
    assert instances
    instances.note_failure(failed, failure)
    if exchange.can_use_any_instance and was_never_sent(failure) and not exchange.call.is_accepted:
        exchange.instance = await instances.failover_for(failed) or failed
    return exchange.instance is not failed


def _references(exchange: Exchange) -> References:
    """The ids that the request names. A malformed one names none, and the agent refuses it."""
    with suppress(Malformed):
        return references_in(exchange.request)
    return References()


async def _instance_for_task(
    exchange: Exchange, instances: Instances, task_id: str
) -> Agent | None:
    call, is_chosen = exchange.call, exchange.request.binding.dialect.traits.callers_name_tasks
    if not is_chosen and (agent := await instances.instance_for_task(task_id)):
        return agent
    with suppress(A2AError):  # The call meets the same fault again, if it does need the alias.
        if (aliased := await resolve_alias(exchange, task_id)) is not None:
            task_id, is_chosen = aliased, False
    if not task_id:
        return None
    among = await _accepting_caller_ids(instances) if is_chosen else None
    return await instances.instance_for_task(task_id) or await instances.search(
        call, task_id, among
    )


async def _accepting_caller_ids(instances: Instances) -> list[Agent]:
    """Only these can have a task under an id that its caller has chosen."""
    found = []
    for agent in filter(instances.is_reachable, instances.agents.values()):
        with suppress(A2AError):
            if (await agent.client_for(None, None)).traits.callers_name_tasks:
                found.append(agent)
    return found


async def _instance_for_context(
    exchange: Exchange, instances: Instances, context_id: str
) -> Agent | None:
    """A context from before the route listed instances is where its latest task is."""
    if agent := await instances.instance_for_context(context_id):
        return agent
    call, index = exchange.call, exchange.route.guarantees.route_index
    task_id = await index.newest_in_context(call.tenant, call.identity, context_id)
    if not task_id:
        return None
    return await instances.instance_for_task(task_id) or await instances.search(call, task_id)


async def _instance_for_references(instances: Instances, task_ids: list[str]) -> Agent | None:
    """An agent can read only those of a message's `referenceTaskIds` that it has itself."""
    agent = await instances.instance_for_task(task_ids[0]) if task_ids else None
    return agent if agent and instances.is_reachable(agent) else None
