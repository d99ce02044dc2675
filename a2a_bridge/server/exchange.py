"""One A2A request, from its first byte to its line in the log."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from traceback import format_exception
from typing import NoReturn

import structlog
from aiohttp import web

from a2a_bridge.agent import Link
from a2a_bridge.agent.buffers import RETRIED_BYTES
from a2a_bridge.protocol import errors, ids
from a2a_bridge.protocol.bindings import Incoming, JsonRpc
from a2a_bridge.protocol.dialects import V10
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import PUSH_CALLS, Call, Operation
from a2a_bridge.server import headers
from a2a_bridge.server.bodies import read_body
from a2a_bridge.server.identity import identify
from a2a_bridge.server.passthrough import Passthrough
from a2a_bridge.server.recording import record
from a2a_bridge.server.responder import Responder
from a2a_bridge.server.route import Route
from a2a_bridge.server.translating import read_params, translate
from a2a_bridge.server.writing import LARGE_BYTES

log = structlog.get_logger()

# An agent may balk at a 0.1 caller's own task id, or at its null request id, before it looks.
_NOT_ITS_TASK = (errors.TASK_NOT_FOUND, errors.INVALID_PARAMS, errors.INVALID_REQUEST)


class Exchange:
    __slots__ = (
        "_agent",
        "_body",
        "_is_cut",
        "_request",
        "_responder",
        "_route",
        "_task",
        "_version",
    )

    def __init__(
        self, route: Route, request: web.BaseRequest, incoming: Incoming, version: str
    ) -> None:
        self._route = route
        self._request = request
        self._version = version
        self._responder = Responder(route, request, incoming)
        self._agent: Link | None = None
        self._body: bytes | None = None
        self._task = asyncio.current_task()
        self._is_cut = False

    def cut(self) -> None:
        """Ends the call because the bridge is stopping: with its task if it has one."""
        self._is_cut = True
        if self._responder.call and self._responder.call.stop_waiting:
            self._responder.call.stop_waiting()
        elif self._task:
            self._task.cancel()

    async def run(self) -> web.StreamResponse:
        route, started = self._route, time.perf_counter()
        outcome: A2AError | str = "caller_left"
        route.calls.add(self)
        route.stats.under_way += 1
        try:
            try:
                response, outcome = await self._answer(), "ok"
            except (Exception, asyncio.CancelledError) as failure:
                if self._has_caller_left(failure):
                    raise
                outcome = self._as_error(failure)
                response = await self._responder.fail(outcome)
            return response
        except ConnectionError:
            return web.Response(status=499)  # nobody is left to read it
        finally:
            self._responder.close()
            route.calls.discard(self)
            route.stats.under_way -= 1
            seconds = time.perf_counter() - started
            record(route, self._request, self._responder.incoming, self._agent, outcome, seconds)
            if isinstance(outcome, A2AError):
                _drop_tracebacks(outcome)

    def _has_caller_left(self, failure: BaseException) -> bool:
        if isinstance(failure, asyncio.CancelledError):
            return not self._is_cut
        return isinstance(failure, ConnectionError)

    def _as_error(self, failure: BaseException) -> A2AError:
        if isinstance(failure, A2AError):
            return failure
        if isinstance(failure, asyncio.CancelledError) and self._task:
            self._task.uncancel()
            return errors.SHUTTING_DOWN("The bridge is stopping, and timeouts.drain has passed")
        # As text, since the renderer of a host application may show local variables.
        trace = "".join(format_exception(failure))
        log.error("a call failed unexpectedly", route=self._route.name, exception=trace)
        return errors.INTERNAL_ERROR("The bridge failed unexpectedly")

    async def _answer(self) -> web.StreamResponse:
        route, limits = self._route, self._route.settings.limits
        if route.stats.under_way > limits.concurrent_calls:
            await self._turn_away()
        self._body = await read_body(
            self._request, limits.body_bytes, route.settings.timeouts.request
        )
        self._read_request()
        agent = self._agent = await self._find_interface()
        call = self._new_call(agent)
        try:
            return await self._attempt(agent, call)
        except A2AError as error:
            call = self._responder.call or call
            if call.acted or not (retry := await self._second_try(agent, call, error)):
                raise
        return await self._attempt(retry, None)

    async def _find_interface(self) -> Link:
        """The agent's interface in the caller's own version, where it has one that will do."""
        agent, incoming = self._route.agent, self._responder.incoming
        if incoming.path_tenant:
            await self._check_tenant()
        main = await agent.link()
        link = agent.known_interface(main, incoming.binding)
        link = link or await agent.interface(main, incoming.binding, self._new_call(main))
        main = agent.known or main
        # 0.3 has a path for a list, but its agents have no list.
        is_unfit = incoming.operation is Operation.LIST and main.traits.lists_tasks
        is_unfit &= not link.traits.lists_tasks
        return main if is_unfit or not (link.is_conformant or incoming.is_loose) else link

    async def _check_tenant(self) -> None:
        """Other paths below a route's are no endpoints."""
        incoming = self._responder.incoming
        if incoming.operation and incoming.binding.version == "1.0":
            named = incoming.params.get("tenant") if type(incoming.params) is dict else None
            agent = await self._route.agent.link()
            is_card_private = agent.schemes and not agent.card
            if is_card_private or incoming.path_tenant in (agent.tenant, named):
                return
        raise errors.NO_SUCH_PATH("No route has this path")

    async def _turn_away(self) -> NoReturn:
        """An overloaded route reads only a small body, to answer in the caller's own form."""
        limits, seconds = self._route.settings.limits, self._route.settings.timeouts.request
        with suppress(A2AError):
            self._body = await read_body(
                self._request, min(limits.body_bytes, LARGE_BYTES), seconds
            )
            self._read_request()
        most = limits.concurrent_calls
        raise errors.OVERLOADED(f"The route is at limits.concurrent_calls ({most})")

    def _read_request(self) -> None:
        incoming, body = self._responder.incoming, self._body or b""
        try:
            self._route.negotiator.read(incoming, body, self._version, self._request.headers)
        except A2AError:
            if incoming.path_tenant and not incoming.operation:
                raise errors.NO_SUCH_PATH("No route has this path") from None
            raise

    async def _second_try(self, agent: Link, call: Call, error: A2AError) -> Link | None:
        """Readies a call that the agent did not act on, if there is a better way to make it."""
        incoming = self._responder.incoming
        if error.outdated:
            found = await self._route.agent.doubt(agent, incoming.binding, call, error)
            is_unfit = not (found.is_conformant or incoming.is_loose)
            found = (self._route.agent.known or found) if is_unfit else found
            if found is agent or self._body is None:
                return None
            self._read_request()
            return found
        is_0_1_too = incoming.twin and incoming.twin.dialect.traits.callers_name_tasks
        if incoming.twin and is_0_1_too and error.kind in _NOT_ITS_TASK and self._body is not None:
            self._read_request()
            if await self._route.keeper.aliases.knows(call, _task_named(incoming)):
                incoming.binding, incoming.twin = incoming.twin, None
                return agent
        return None

    def _attempt(self, agent: Link, call: Call | None) -> Awaitable[web.StreamResponse]:
        responder, self._agent = self._responder, agent
        call = responder.call = call or self._new_call(agent)
        body = self._body or b""
        if len(body) > RETRIED_BYTES:  # a larger one would be in memory twice
            self._body = None
        if self._passes_through(agent):
            return Passthrough(self._route, call, agent, responder).run(body)
        responder.is_verbatim = False
        read_params(call, responder)
        return translate(self._route, call, agent, responder)

    def _passes_through(self, agent: Link) -> bool:
        incoming = self._responder.incoming
        if incoming.operation is None:  # extensions add methods of their own
            if not isinstance(agent.binding, JsonRpc):
                raise errors.METHOD_NOT_FOUND("Method not found")
            return True
        if incoming.binding is not agent.binding or incoming.operation is Operation.EXTENDED_CARD:
            return False
        if not agent.is_conformant:
            return True
        settings = self._route.settings
        if settings.mend or (incoming.operation is Operation.SEND and settings.always_wait):
            return False
        if incoming.path_tenant:
            return False  # The tenant has to move from the path to the params.
        needs_relay = agent.traits.webhook_dialect != agent.binding.dialect.traits.webhook_dialect
        return not (needs_relay and _concerns_webhook(incoming))

    def _new_call(self, agent: Link) -> Call:
        route, request, incoming = self._route, self._request, self._responder.incoming
        # On a 0.1 agent, the tasks of newer callers are those whose ids the bridge made up.
        is_ours = agent.traits.callers_name_tasks and ids.is_invented(_task_named(incoming))
        if incoming.twin is agent.binding and not is_ours:
            incoming.binding, incoming.twin = agent.binding, None
        call = new_call(route, request, incoming.query, agent, self._passes_through(agent))
        call.operation, call.traits = incoming.operation, incoming.binding.dialect.traits
        if extensions := headers.extensions(request.headers) or incoming.extensions:
            call.headers[agent.binding.dialect.extension_header] = ", ".join(extensions)
            call.extensions = extensions
        return call


def new_call(
    route: Route, request: web.BaseRequest, query: str, agent: Link | None, same_body: bool
) -> Call:
    """A call that says who makes it, but not yet what it asks."""
    peer, caller_header = request.remote, route.settings.caller_header
    sent = headers.for_agent(request.headers, same_body=same_body)
    route.proxies.vouch(sent, peer, caller_header)
    schemes, is_proxied = agent.schemes if agent else {}, route.proxies.trusts(peer)
    identity = identify(request, route.keys, schemes, caller_header, is_proxied)
    return Call(None, {}, V10.traits, sent, query, identity)


def _concerns_webhook(incoming: Incoming) -> bool:
    given = incoming.params.get("configuration") if type(incoming.params) is dict else None
    is_in_send = type(given) is dict and any(name.startswith("push") for name in given)
    return is_in_send or incoming.operation in PUSH_CALLS


def _drop_tracebacks(error: BaseException | None) -> None:
    """They form cycles, which would hold a failed call's bodies until the next collection."""
    while error:
        error.__traceback__, error = None, error.__context__


def _task_named(incoming: Incoming) -> str:
    return str(incoming.params.get("id")) if type(incoming.params) is dict else ""
