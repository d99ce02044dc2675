"""Finds the route of a gRPC call, and hands the call to the pipeline."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

import grpc
import structlog

from a2a_bridge.callers.credentials import Authenticator
from a2a_bridge.config import Config
from a2a_bridge.edge.grpc.call import Context, GrpcEdge
from a2a_bridge.pipeline.handle import handle
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.bindings import GRPC, CallerRequest
from a2a_bridge.protocol.bindings.grpc.binding import Grpc
from a2a_bridge.protocol.bindings.grpc.methods import SERVICES
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Operation
from a2a_bridge.protocol.registry import bindings_named

log = structlog.get_logger()


class ListenerRoutes(NamedTuple):
    """What one listener serves under the latest config."""

    config: Config
    by_tenant: dict[str, Route]  # It is empty on a route's own listener.
    default: Route | None
    # Where all its routes have the same `auth`, a caller is verified before its route is known.
    common_authenticator: Authenticator | None = None


def handlers_for(served: Callable[[], ListenerRoutes]) -> list[grpc.GenericRpcHandler]:
    """Each method is said to take a stream, so that the bridge decides when its body is read."""
    services = []
    for version, named in bindings_named(GRPC).items():
        binding, methods = cast(Grpc, named), dict[str, Any]()
        for operation, method in binding.methods.items():
            is_streaming = method.is_streaming
            kind: Any = _STREAM_OUT if is_streaming else _REPLY_OUT
            name = method.path.rpartition("/")[2]
            methods[name] = kind(partial(_answer, served, binding, operation))
        services.append(grpc.method_handlers_generic_handler(SERVICES[version].full_name, methods))
    return services


_STREAM_OUT = grpc.stream_stream_rpc_method_handler
_REPLY_OUT = grpc.stream_unary_rpc_method_handler


async def _answer(
    served: Callable[[], ListenerRoutes],
    binding: Grpc,
    operation: Operation,
    _: object,
    context: Context,
) -> bytes | None:
    listener = served()
    edge = GrpcEdge(context, CallerRequest(binding, operation), listener.config)
    try:
        try:
            edge.route = await _route_of(edge, binding, operation, listener)
        except A2AError as error:
            await edge.send_error(error)
        else:
            await handle(edge.route, edge)
    except ConnectionError:
        context.set_code(grpc.StatusCode.CANCELLED)  # Nobody is left to read it.
    finally:
        edge.close()
    return edge.reply


async def _route_of(
    edge: GrpcEdge, binding: Grpc, operation: Operation, served: ListenerRoutes
) -> Route:
    """Only the tenant can name a route, and it is in the body. With one route, that can wait."""
    route, has_tenants = served.default, binding.dialect.traits.has_tenants
    if has_tenants and served.by_tenant:
        edge.request.route_names = served.by_tenant.keys()
        if len(served.by_tenant) > 1:
            if served.common_authenticator:
                await _refuse_bad_credentials(edge, served.common_authenticator)
            body = await edge.receive(served.config.timeouts.request)
            route = served.by_tenant.get(binding.tenant_in(body, operation), route)
    if route is None:
        problem = "The tenant must name a route, as the route's card does"
        older = f"A2A {binding.version} cannot name a route. Use the address in the route's card"
        raise errors.NO_SUCH_PATH(problem if has_tenants else older)
    return route


async def _refuse_bad_credentials(edge: GrpcEdge, authenticator: Authenticator) -> None:
    """An issuer's outage is left for the route to meet again, so that its health shows it."""
    try:
        await authenticator.verify(edge.headers)
    except A2AError as error:
        if error.kind is errors.UNAUTHENTICATED:
            log.info("refused a gRPC call unread", error=error.message, peer=edge.peer)
            raise
