"""Finds an agent's card, and then what it really speaks, with reads that change nothing."""

import uuid
from enum import IntEnum, auto

from yarl import URL

from a2a_bridge.agent.candidates import Candidate, candidates, card_urls, names_endpoint_under
from a2a_bridge.agent.link import Link
from a2a_bridge.agent.upstream import Upstream
from a2a_bridge.config import RouteConfig, exact_url
from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.bindings import JSONRPC, Binding, JsonRpc, Rest
from a2a_bridge.protocol.bindings.negotiation import VERSION_HEADER
from a2a_bridge.protocol.cards import Card, read_card
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import Call, Json, Operation

_MAX_REDIRECTS = 3
_WRONG_VERSION = (errors.METHOD_NOT_FOUND, errors.VERSION_NOT_SUPPORTED, errors.INVALID_REQUEST)


class Evidence(IntEnum):
    """What a probe showed, from the least telling to the most."""

    NOTHING = auto()
    OTHER_VERSION = auto()
    BUSY = auto()
    DENIED = auto()
    ANSWERED = auto()
    CONFIRMED = auto()


class NoCard(Exception):
    """The agent answers, but not with a card."""


class _Withheld(NoCard):
    """There may well be one."""


class Discovery:
    def __init__(self, upstream: Upstream, route: RouteConfig) -> None:
        self._upstream = upstream
        self._route = route
        self.cannot_send: Binding | None = None  # the agent did not know its method for a message
        self.is_pinned = route.agent.version != "auto" and route.agent.endpoint is not None

    async def card(self) -> tuple[URL, Card]:
        upstream, reasons, is_withheld = exact_url(self._route.upstream), [], False
        for url in card_urls(self._route):
            try:
                card = await self._card_at(url)
            except (NoCard, Malformed) as reason:
                reasons.append(str(reason))
                is_withheld |= isinstance(reason, _Withheld)
                continue
            # The card at the origin may be a neighbour's.
            is_below = url.raw_path.startswith(upstream.raw_path.rstrip("/") + "/")
            if not is_withheld or is_below or names_endpoint_under(upstream, card):
                return url, card
        raise NoCard(min(reasons, key=lambda reason: "404" in reason))

    async def _card_at(self, url: URL) -> Card:
        headers = {"Accept": "application/json", VERSION_HEADER: "1.0"} | self._route.agent.headers
        reply = await self._upstream.get(url, headers)
        for _ in range(_MAX_REDIRECTS):
            target = _redirect(url, reply.headers.get("Location", ""))
            if not 300 <= reply.status < 400 or target is None:
                break
            url, reply = target, await self._upstream.get(target, headers)
        if reply.status in (401, 403):
            raise _Withheld(f"it answers HTTP {reply.status}; give it credentials in agent.headers")
        if reply.status != 200:
            kind = _Withheld if reply.status == 429 or reply.status >= 500 else NoCard
            raise kind(f"it answers HTTP {reply.status}")
        return read_card(jsontext.loads(reply.body))

    async def link(self, card: Card | None, caller: Call | None) -> Link:
        """The best of the candidates. Probes carry the credentials of `caller`, if there is one."""
        links = [self.link_to(candidate, card) for candidate in candidates(self._route, card)]
        best, evidence = links[0], Evidence.NOTHING
        if self.is_pinned:
            best.confirmed = True
            return best
        for link in [*links, *self._with_other_slash(links, card)]:
            found = await self.probe(link, caller)
            if found > evidence:
                best, evidence = link, found
            if found in (Evidence.CONFIRMED, Evidence.DENIED, Evidence.BUSY):
                break  # more probes will not help
        if evidence is Evidence.NOTHING and card is None:
            raise errors.AGENT_FAILED("The upstream has no card and answers no A2A call")
        if evidence >= Evidence.ANSWERED:
            best = await self._told_from_0_1(best, caller)
        best.confirmed = evidence >= Evidence.ANSWERED
        return best

    async def probe(self, link: Link, caller: Call | None) -> Evidence:
        error = await _ask_about_nothing(link, caller, Operation.GET)
        evidence = _evidence(error)
        if error and evidence >= Evidence.ANSWERED and self._is_guessed_rest(link):
            # Many a server that is no agent answers every path with the same error in JSON.
            path = f"{link.endpoint.raw_path.rstrip('/')}/{uuid.uuid4()}/{uuid.uuid4()}"
            nowhere = link.endpoint.with_path(path, encoded=True, keep_query=True)
            control = self.link_to(Candidate(nowhere, link.binding, link.tenant), link.card)
            usual = await _ask_about_nothing(control, caller, Operation.GET)
            if usual and (usual.kind, usual.data) == (error.kind, error.data):
                return Evidence.NOTHING
        return evidence

    def _is_guessed_rest(self, link: Link) -> bool:
        offered = {one.binding for one in link.card.interfaces} if link.card else set()
        is_stated = Rest.name in offered or self._route.agent.binding != "auto"
        return isinstance(link.binding, Rest) and not is_stated

    def link_to(self, candidate: Candidate, card: Card | None) -> Link:
        endpoint, binding, tenant = candidate
        return Link(self._upstream, self._route, endpoint, binding, card, tenant)

    def _with_other_slash(self, links: list[Link], card: Card | None) -> list[Link]:
        """Frameworks redirect to add or remove a closing slash, and calls follow no redirect."""
        return [
            self.link_to(Candidate(_toggled(link.endpoint), link.binding, link.tenant), card)
            for link in links
            if isinstance(link.binding, JsonRpc) and link.endpoint.raw_path != "/"
        ]

    async def _told_from_0_1(self, link: Link, caller: Call | None) -> Link:
        """0.1 and 0.3 read a task with the same method, but a push config with different ones."""
        other = {"0.3": "0.1", "0.1": "0.3"}.get(link.binding.dialect.name)
        if not other or self._route.agent.version != "auto":
            return link
        if link.card and link.card.stated_version.startswith(("0.2", "0.3")):
            return link
        rival = self.link_to(Candidate(link.endpoint, JSONRPC[other], ""), link.card)
        for one in (link, rival):
            if (
                _evidence(await _ask_about_nothing(one, caller, Operation.GET_PUSH))
                >= Evidence.ANSWERED
            ):
                return one
        return rival if self.cannot_send is link.binding else link


async def _ask_about_nothing(
    link: Link, caller: Call | None, operation: Operation
) -> A2AError | None:
    """The error that the agent gives for a task that does not exist."""
    nothing = str(uuid.uuid4())
    params: Json = {"id": nothing} | ({} if operation is Operation.GET else {"taskId": nothing})
    call = caller.aside(operation, params) if caller else Call(operation, params, link.traits)
    try:
        await link.ask(call)
    except A2AError as error:
        if error.kind is errors.AGENT_TIMEOUT and not link.card:
            raise
        return error
    return None


def _evidence(error: A2AError | None) -> Evidence:
    if error is None:
        return Evidence.ANSWERED
    if error.kind is errors.TASK_NOT_FOUND:
        return Evidence.CONFIRMED
    if error.kind in (errors.RATE_LIMITED, errors.AGENT_TIMEOUT):
        return Evidence.BUSY
    if error.status in errors.DENIALS:
        return Evidence.DENIED
    if not error.from_agent:
        return Evidence.NOTHING
    return Evidence.OTHER_VERSION if error.kind in _WRONG_VERSION else Evidence.ANSWERED


def _redirect(url: URL, location: str) -> URL | None:
    try:
        target = url.join(exact_url(location))
        return target if location and str(target.origin()) == str(url.origin()) else None
    except ValueError:
        return None


def _toggled(url: URL) -> URL:
    path = url.raw_path.rstrip("/") if url.raw_path.endswith("/") else url.raw_path + "/"
    return url.with_path(path, encoded=True, keep_query=True)
