"""One A2A request, from its first byte to its line in the log."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from traceback import format_exception
from typing import NoReturn

import structlog
from aiohttp import hdrs, web

from a2a_bridge.agent import Link
from a2a_bridge.agent.buffers import RETRIED_BYTES
from a2a_bridge.protocol import errors, ids
from a2a_bridge.protocol.bindings import Incoming, JsonRpc
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call, Operation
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
        """Ends the call with an error, because the bridge is stopping."""
        self._is_cut = True
        if self._task:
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
        agent = self._agent = await route.agent.link()
        call = self._new_call(agent)
        if not agent.confirmed and call.identity:
            agent = await route.agent.doubt(agent, call)
        try:
            return await self._attempt(agent, call if agent is self._agent else None)
        except A2AError as error:
            call = self._responder.call or call
            if call.acted or not (retry := await self._second_try(agent, call, error)):
                raise
        return await self._attempt(retry, None)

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
        is_json = "json" in self._request.headers.get(hdrs.CONTENT_TYPE, "json").lower()
        incoming = self._responder.incoming
        self._route.negotiator.read(incoming, self._body or b"", self._version, is_json)

    async def _second_try(self, agent: Link, call: Call, error: A2AError) -> Link | None:
        """Readies a call that the agent did not act on, if there is a better way to make it."""
        incoming = self._responder.incoming
        if error.outdated:
            found = await self._route.agent.doubt(agent, call, error)
            if found is agent or self._body is None:
                return None
            self._read_request()
            return found
        if incoming.twin and error.kind in _NOT_ITS_TASK and self._body is not None:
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
        if incoming.operation is Operation.SEND and self._route.settings.always_wait:
            return False
        return (
            incoming.binding is agent.binding and incoming.operation is not Operation.EXTENDED_CARD
        )

    def _new_call(self, agent: Link) -> Call:
        route, request, incoming = self._route, self._request, self._responder.incoming
        # On a 0.1 agent, the tasks of newer callers are those whose ids the bridge made up.
        if incoming.twin is agent.binding and not ids.is_invented(_task_named(incoming)):
            incoming.binding, incoming.twin = agent.binding, None
        peer, caller_header = request.remote, route.settings.caller_header
        sent = headers.for_agent(request.headers, same_body=self._passes_through(agent))
        route.proxies.vouch(sent, peer, caller_header)
        if extensions := headers.extensions(request.headers) or incoming.extensions:
            sent[agent.binding.dialect.extension_header] = ", ".join(extensions)
        identity = identify(
            request, route.keys, agent.card, caller_header, route.proxies.trusts(peer)
        )
        traits = incoming.binding.dialect.traits
        return Call(
            incoming.operation, {}, traits, sent, incoming.query, identity, extensions=extensions
        )


def _drop_tracebacks(error: BaseException | None) -> None:
    """They form cycles, which would hold a failed call's bodies until the next collection."""
    while error:
        error.__traceback__, error = None, error.__context__


def _task_named(incoming: Incoming) -> str:
    return str(incoming.params.get("id")) if type(incoming.params) is dict else ""
