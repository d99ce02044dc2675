"""Plan: chooses the agent's interface, and whether the call is translated or passes through."""

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.config import RouteConfig
from a2a_bridge.guarantees.capabilities import emulates
from a2a_bridge.pipeline.authenticate import build_call
from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.protocol import errors, ids
from a2a_bridge.protocol.bindings import CallerRequest, JsonRpc
from a2a_bridge.protocol.hub import PUSH_CALLS, STREAMS, Operation
from a2a_bridge.protocol.negotiation import extensions_in


async def plan(exchange: Exchange) -> None:
    agent, binding = exchange.instance, exchange.request.binding
    schemes = agent.schemes
    client = await agent.client_for(binding, exchange.call)
    if agent.schemes != schemes:  # The card is new, and says where API keys are to be found.
        build_call(exchange)
        client = await agent.client_for(binding, exchange.call)
    plan_with(exchange, client)


def plan_with(exchange: Exchange, client: AgentClient) -> None:
    request, call, main = exchange.request, exchange.call, exchange.instance.main or client
    if client is not main and not _is_fit(client, main, request):
        client = main
    exchange.agent_client, request.parsed_body = client, None  # It may be large, and a stream long.
    if request.path_tenant:
        _check_tenant(exchange, client)
    # On a 0.1 agent, the tasks of newer callers are those whose ids the bridge made up.
    if request.alternative_binding is client.binding and not (
        client.traits.callers_name_tasks and ids.is_invented(task_named(request))
    ):
        request.binding, request.alternative_binding = client.binding, None
    call.operation, call.traits = request.operation, request.binding.dialect.traits
    call.deadline = request.deadline
    call.extensions = extensions_in(exchange.edge.headers) or request.extensions
    if call.extensions:
        call.headers[client.binding.dialect.extension_header] = ", ".join(call.extensions)
    reason = _reason_to_translate(exchange.route.settings, client, request)
    exchange.passes_through = not reason
    for observer in exchange.observers:
        observer.planned(exchange, reason)


def task_named(request: CallerRequest) -> str:
    return str(request.params.get("id") or "") if type(request.params) is dict else ""


def _is_fit(client: AgentClient, main: AgentClient, request: CallerRequest) -> bool:
    if request.operation is Operation.LIST and main.traits.lists_tasks:
        return client.traits.lists_tasks  # 0.3 has a path for a list, but its agents have no list.
    return not client.traits.takes_only_method_names or request.is_fasta2a_shaped


def _check_tenant(exchange: Exchange, client: AgentClient) -> None:
    """Any other path below a route's is no endpoint."""
    request = exchange.request
    named = request.params.get("tenant") if type(request.params) is dict else None
    is_card_private = exchange.instance.schemes and not client.card
    if not is_card_private and request.path_tenant not in (client.tenant, named):
        raise errors.NO_SUCH_PATH("No route has this path")


def _reason_to_translate(settings: RouteConfig, client: AgentClient, request: CallerRequest) -> str:
    """Blank if the call can pass through. The debug log and `tap` show it."""
    if request.operation is None:  # Extensions add methods of their own.
        if not isinstance(client.binding, JsonRpc):
            raise errors.METHOD_NOT_FOUND("Method not found")
        return ""
    if request.binding is not client.binding:
        return "the caller and the agent speak differently"
    if request.operation is Operation.EXTENDED_CARD:
        return "a card must name the bridge"
    if request.operation is Operation.LIST and settings.lists_from_index:
        return "the route lists tasks from its index"
    if settings.emulate and _is_emulated(settings, client, request):
        return "the route has emulate"
    if client.traits.takes_only_method_names:
        return ""  # The caller is fasta2a's own client, and no dialect writes that pair's shapes.
    if settings.instances and client.tenant and not _names_tenant(request):
        return "this instance needs a tenant, which the route's card does not name"
    if settings.mend:
        return "the route has mend"
    if settings.always_wait and request.operation is Operation.SEND:
        return "the route has always_wait"
    if request.path_tenant:
        return "the tenant is in the path"
    needs_relay = client.traits.webhook_dialect != client.binding.dialect.traits.webhook_dialect
    if needs_relay and _concerns_webhook(request):
        return "the agent notifies webhooks in another version"
    return ""


def _names_tenant(request: CallerRequest) -> bool:
    is_in_params = type(request.params) is dict and bool(request.params.get("tenant"))
    return is_in_params or request.tenant_is_route_name


def _is_emulated(settings: RouteConfig, client: AgentClient, request: CallerRequest) -> bool:
    if request.operation in STREAMS and emulates(settings, client, "streaming"):
        return True
    return emulates(settings, client, "push") and _concerns_webhook(request)


def _concerns_webhook(request: CallerRequest) -> bool:
    params = request.params if type(request.params) is dict else {}
    given = params.get("configuration", params)  # 0.1 has no configuration.
    is_in_send = type(given) is dict and any("push" in name.lower() for name in given)
    return is_in_send or request.operation in PUSH_CALLS
