"""Looks for an agent's card, and then for its main interface."""

import uuid
from dataclasses import replace

import structlog
from multidict import CIMultiDict
from yarl import URL

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.discovery.candidates import (
    Candidate,
    candidates,
    card_urls,
    grpc_candidates,
    names_endpoint_under,
    needs_grpc,
)
from a2a_bridge.agent.discovery.probes import (
    ProbeResult,
    encodes_files_twice,
    probe_missing_task,
    probe_result,
)
from a2a_bridge.agent.replies import from_http_status
from a2a_bridge.agent.transport import Reply, Transport
from a2a_bridge.config import RouteConfig, exact_url
from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.bindings import AgentRequest, Binding, JsonRpc, Rest
from a2a_bridge.protocol.cards import Card, read_card
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import Call, Operation
from a2a_bridge.protocol.jsonsize import has_too_many_values
from a2a_bridge.protocol.negotiation import VERSION_HEADER
from a2a_bridge.protocol.registry import (
    JSONRPC,
    SHARES_METHOD_NAMES,
    V1_0,
    VERSION_0_3,
    bindings_named,
)

log = structlog.get_logger()

_MAX_REDIRECTS = 3
_MAX_CARD_VALUES = 50_000  # Each costs ten times as much as a value in a message.
# These say that there is no card at a path. Any other 4xx refuses one that may well be there.
_NO_SUCH_PAGE = (400, 404, 405, 410)


class NoCard(Exception):
    """The agent answers, but not with a card."""

    refusal: A2AError | None = None  # what to pass on, if the agent refused to show it
    may_exist = False


def no_agent() -> A2AError:
    return errors.AGENT_FAILED("The upstream has no card and answers no A2A call")


class Discovery:
    def __init__(self, transport: Transport, route: RouteConfig) -> None:
        self._transport = transport
        self._route = route
        # The agent did not know its method for a message.
        self.binding_lacking_send: Binding | None = None
        self.is_pinned = route.agent.version != "auto" and route.agent.endpoint is not None

    async def card(self, caller_call: Call | None = None) -> tuple[URL, Card]:
        """With the credentials of `caller_call`, if there is one."""
        upstream, reasons = exact_url(self._route.url), list[NoCard]()
        for url in card_urls(self._route):
            try:
                card = await self._card_at(url, caller_call)
            except (NoCard, Malformed) as reason:
                reasons.append(reason if isinstance(reason, NoCard) else NoCard(str(reason)))
                self._log_step("card", url, result=f"none: {reason}")
                continue
            except A2AError as error:
                if error.kind is not errors.CREDENTIALS_REFUSED:
                    raise
                # Credentials that do not open the card may still be good for calls.
                reasons.append(refused := NoCard("it refuses the bridge's own credentials"))
                refused.refusal, refused.may_exist = error, True
                continue
            self._log_step("card", url, result="found")
            # The card at the origin may be a neighbour's.
            is_below = url.raw_path.startswith(upstream.raw_path.rstrip("/") + "/")
            is_withheld = any(reason.may_exist for reason in reasons)
            if not is_withheld or is_below or names_endpoint_under(upstream, card):
                return url, replace(card, path=url.path)
        raise min(reasons, key=lambda reason: (reason.refusal is None, "404" in str(reason)))

    async def _card_at(self, url: URL, caller_call: Call | None) -> Card:
        headers = caller_call.headers.copy() if caller_call else CIMultiDict()
        headers.update({"Accept": "application/json", VERSION_HEADER: V1_0.version})
        headers.update(self._route.agent.headers)
        call = Call(
            Operation.GET, {}, V1_0.traits, headers, caller_call.query if caller_call else ""
        )
        for _ in range(1 + _MAX_REDIRECTS):
            reply = await self._transport.send(url, AgentRequest("GET", "", "", None), call)
            assert isinstance(reply, Reply)
            target = _redirect(url, reply.headers.get("Location", ""))
            if not 300 <= reply.status < 400 or target is None:
                break
            url, call.query = target, ""
        assert isinstance(reply, Reply)
        if reply.status != 200:
            reason = NoCard(f"it answers HTTP {reply.status}")
            reason.may_exist = reply.status >= 400 and reply.status not in _NO_SUCH_PAGE
            reason.refusal = (
                from_http_status(reply) if reason.may_exist and reply.status < 500 else None
            )
            raise reason
        if has_too_many_values(reply.body, _MAX_CARD_VALUES):
            message = f"The agent's card is past the limit of {_MAX_CARD_VALUES:,} values"
            raise errors.AGENT_FAILED(message)
        return read_card(jsontext.loads(reply.body))

    async def find_main(self, card: Card | None, caller_call: Call | None) -> AgentClient | None:
        """The best of the candidates, or None where nothing shows that there is an agent.

        Probes carry the credentials of `caller_call` only if they prove nothing without.
        """
        found = candidates(self._route, card)
        clients = [self.client_to(one, card) for one in (*found, *_with_other_slash(found))]
        if self.is_pinned:
            clients[0].is_settled = True
            await self.settle_file_encoding(clients[0], caller_call)
            return clients[0]
        best, result = await self._best_of(clients, None)
        if result < ProbeResult.PLAUSIBLE_ANSWER and caller_call:
            best, result = await self._best_of(clients, caller_call)
        if result <= ProbeResult.OTHER_VERSION and not needs_grpc(self._route, card):
            others = [self.client_to(one, card) for one in grpc_candidates(self._route, card)]
            if others and (over_grpc := await self._best_of(others, caller_call))[1] > result:
                best, result = over_grpc
        if result is ProbeResult.NOTHING and card is None:
            return None
        if result >= ProbeResult.PLAUSIBLE_ANSWER:
            best = await self._distinguish_from_0_1(best, caller_call)
            best.is_settled = True
        await self.settle_file_encoding(best, caller_call)
        return best

    async def _best_of(
        self, clients: list[AgentClient], caller_call: Call | None
    ) -> tuple[AgentClient, ProbeResult]:
        found: dict[AgentClient, ProbeResult] = {}
        for client in clients:
            found[client] = await self.probe(client, caller_call)
            if found[client] is ProbeResult.NOTHING and client.binding is self.binding_lacking_send:
                found[client] = ProbeResult.OTHER_VERSION
            if found[client] in (ProbeResult.EXPECTED_ANSWER, ProbeResult.DENIED, ProbeResult.BUSY):
                break  # More probes will not help.
        best = max(found, key=found.__getitem__)
        if found[best] is ProbeResult.OTHER_VERSION:
            # An endpoint that refuses one version speaks the other, however badly it reads a task.
            for client in (one for one in found if found[one] is ProbeResult.NOTHING):
                if (client.endpoint, client.binding.name) == (best.endpoint, best.binding.name):
                    return client, ProbeResult.PLAUSIBLE_ANSWER
        return best, found[best]

    async def settle_file_encoding(self, client: AgentClient, caller_call: Call | None) -> None:
        binding = client.binding
        is_open = binding.version == VERSION_0_3 and not isinstance(binding, JsonRpc)
        if is_open and self._route.agent.rest_base64 == "auto":
            depth = "twice" if await encodes_files_twice(client, caller_call) else "once"
            client.binding = bindings_named(binding.name, depth)[VERSION_0_3]

    async def probe(self, client: AgentClient, caller_call: Call | None) -> ProbeResult:
        error = await probe_missing_task(client, caller_call)
        result = probe_result(error)
        self._log_step(
            "probe",
            client.endpoint,
            version=client.binding.version,
            binding=client.binding.name,
            answer=error.kind.name if error else "ok",
            result=result.name.lower(),
        )
        if error and result >= ProbeResult.PLAUSIBLE_ANSWER and self._is_guessed_rest(client):
            # Many a server that is no agent answers every path with the same error in JSON.
            path = f"{client.endpoint.raw_path.rstrip('/')}/{uuid.uuid4()}/{uuid.uuid4()}"
            nowhere = client.endpoint.with_path(path, encoded=True, keep_query=True)
            control = self.client_to(Candidate(nowhere, client.binding, client.tenant), client.card)
            usual = await probe_missing_task(control, caller_call)
            if usual and (usual.kind, usual.data) == (error.kind, error.data):
                return ProbeResult.NOTHING
        return result

    def _log_step(self, step: str, url: URL, **facts: str) -> None:
        shown = str(url.with_query(None))  # A query may hold a key.
        log.debug("discovery", route=self._route.name, step=step, url=shown, **facts)

    def _is_guessed_rest(self, client: AgentClient) -> bool:
        offered = {one.binding for one in client.card.interfaces} if client.card else set()
        is_stated = Rest.name in offered or self._route.agent.binding != "auto"
        return isinstance(client.binding, Rest) and not is_stated

    def client_to(self, candidate: Candidate, card: Card | None) -> AgentClient:
        return AgentClient(self._transport, self._route, card, *candidate)

    async def _distinguish_from_0_1(
        self, client: AgentClient, caller_call: Call | None
    ) -> AgentClient:
        """0.1 and 0.3 read a task with the same method, but a push config with different ones."""
        other = SHARES_METHOD_NAMES.get(client.binding.dialect.name)
        if not other or self._route.agent.version != "auto":
            return client
        if client.card and client.card.served_as_version == VERSION_0_3:
            return client
        rival = self.client_to(Candidate(client.endpoint, JSONRPC[other], ""), client.card)
        for one in (client, rival):
            error = await probe_missing_task(one, caller_call, Operation.GET_PUSH)
            if probe_result(error) >= ProbeResult.PLAUSIBLE_ANSWER:
                return one
        return rival if self.binding_lacking_send is client.binding else client


def _redirect(url: URL, location: str) -> URL | None:
    try:
        target = url.join(exact_url(location))
        return target if location and str(target.origin()) == str(url.origin()) else None
    except ValueError:
        return None


def _toggle_trailing_slash(url: URL) -> URL:
    path = url.raw_path.rstrip("/") if url.raw_path.endswith("/") else url.raw_path + "/"
    return url.with_path(path, encoded=True, keep_query=True)


def _with_other_slash(found: list[Candidate]) -> list[Candidate]:
    """Frameworks redirect to add or remove a closing slash, and calls follow no redirect."""
    return [
        one._replace(endpoint=_toggle_trailing_slash(one.endpoint))
        for one in found
        if isinstance(one.binding, JsonRpc) and one.endpoint.raw_path != "/"
    ]
