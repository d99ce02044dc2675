"""Gives any transport the bridge's own credentials, and keeps their refusal from the caller."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from time import monotonic

from multidict import istr
from yarl import URL

from a2a_bridge.agent.buffers import BUFFERS, RETRIED_BYTES
from a2a_bridge.agent.replies import PartlyRead
from a2a_bridge.agent.tokens import PAUSE_SECONDS, TokenSource
from a2a_bridge.agent.transport import EventSource, Reply, Transport
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors, jsontext, sse
from a2a_bridge.protocol.bindings import AgentRequest
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import Call
from a2a_bridge.protocol.vocabulary import ERRORS

_AUTHORIZATION = istr("Authorization")
_CREDENTIAL_HEADER = re.compile("auth|key|token|secret", re.IGNORECASE)
_TOKEN_CHALLENGE = re.compile(r"\b(basic|bearer)\b", re.IGNORECASE)
# The Go SDK's servers refuse credentials with this JSON-RPC code, under HTTP 200.
[_GO_CODE] = (code for code, name in ERRORS.from_go.items() if name == errors.UNAUTHENTICATED.name)
_MAX_ERROR_BYTES = 4096


def with_credentials(
    transport: Transport,
    route: RouteConfig,
    tokens: TokenSource | None,
    needs_caller_credentials: Callable[[], bool],
) -> Transport:
    """`needs_caller_credentials` says whether the card asks for more than the bridge lends."""
    if tokens:
        transport = BearerTransport(transport, tokens)
    if tokens or any(map(_CREDENTIAL_HEADER.search, route.agent.headers)):
        transport = GatewayErrorTransport(transport, route, needs_caller_credentials)
    return transport


class _Wrapper:
    def __init__(self, inner: Transport) -> None:
        self._inner = inner

    @property
    def failure(self) -> A2AError | None:
        return self._inner.failure

    async def close(self) -> None:
        await self._inner.close()


class BearerTransport(_Wrapper):
    """Sends the token of `agent.oauth` or `agent.token_file`, and renews it once if refused."""

    def __init__(self, inner: Transport, tokens: TokenSource) -> None:
        super().__init__(inner)
        self._tokens = tokens
        self._next_renewal = 0.0

    async def send(self, endpoint: URL, request: AgentRequest, call: Call) -> Reply | EventSource:
        token, size = await self._tokens.current(), len(request.body or b"")
        # Others let go of a large body once it is sent, but a second try needs it.
        with BUFFERS.holding(size if size > RETRIED_BYTES else 0):
            answer = await _peek_for_refusal(
                self._inner.send(endpoint, request, _with_bearer(call, token))
            )
            if not _is_unauthenticated(answer) or monotonic() < self._next_renewal:
                return answer
            if (renewed := await self._tokens.renewed(token)) != token:
                answer = await _peek_for_refusal(
                    self._inner.send(endpoint, request, _with_bearer(call, renewed))
                )
        if _is_unauthenticated(answer):  # Renewal is no cure, so not every call may cause one.
            self._next_renewal = monotonic() + PAUSE_SECONDS
        return answer


class GatewayErrorTransport(_Wrapper):
    """Turns a 401 that the caller could do nothing about into a gateway error."""

    def __init__(
        self, inner: Transport, route: RouteConfig, needs_caller_credentials: Callable[[], bool]
    ) -> None:
        super().__init__(inner)
        jwt = route.auth.jwt if route.auth else None
        self._passes_tokens = not (route.agent.lends_authorization or (jwt and not jwt.forward))
        self._needs_caller_credentials = needs_caller_credentials

    async def send(self, endpoint: URL, request: AgentRequest, call: Call) -> Reply | EventSource:
        sending = self._inner.send(endpoint, request, call)
        del request  # Its body may be large, and so may the reply.
        answer = await _peek_for_refusal(sending)
        if not _is_unauthenticated(answer):
            return answer
        challenge = answer.headers.get("WWW-Authenticate", "")
        concerns_token = _AUTHORIZATION in call.headers or _TOKEN_CHALLENGE.search(challenge)
        if (self._passes_tokens and concerns_token) or self._needs_caller_credentials():
            return answer
        # The agent's own words stay behind, since they may quote the bridge's credentials.
        raise errors.CREDENTIALS_REFUSED("The agent refuses the bridge's own credentials")


def _with_bearer(call: Call, token: str) -> Call:
    """It is a copy, so that nothing which keeps a call's headers can keep the token."""
    headers = call.headers.copy()
    headers[_AUTHORIZATION] = f"Bearer {token}"
    return replace(call, headers=headers)


async def _peek_for_refusal(sending: Awaitable[Reply | EventSource]) -> Reply | EventSource:
    """Waits for a stream's first event, since the Go SDK's servers put a refusal there."""
    answer = await sending
    del sending  # It holds the request.
    if isinstance(answer, Reply | PartlyRead):
        return answer
    frames: list[sse.Frame] = []
    try:
        while answer.is_open and not frames:
            frames = await answer.read()
    except BaseException:
        answer.close()
        raise
    if frames and _is_refusal(frames[0][0]):
        answer.close()
        return Reply(401, {"Content-Type": "application/json"}, frames[0][0])
    return PartlyRead(answer, frames)


def _is_unauthenticated(answer: Reply | EventSource) -> bool:
    return isinstance(answer, Reply) and (answer.status == 401 or _is_refusal(answer.body))


def _is_refusal(body: bytes) -> bool:
    if len(body) <= _MAX_ERROR_BYTES and b"401" in body:
        with suppress(Malformed, LookupError, TypeError):
            return jsontext.loads(body)["error"]["code"] in (_GO_CODE, 401)
    return False
