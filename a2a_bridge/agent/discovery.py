"""Finds an agent's card, and then what it really speaks, with reads that change nothing."""

import uuid

from multidict import CIMultiDict
from yarl import URL

from a2a_bridge.agent.candidates import Candidate, candidates, card_urls, names_endpoint_under
from a2a_bridge.agent.link import Link, below
from a2a_bridge.agent.probes import Evidence, ask_about_nothing, encodes_files_twice, evidence_of
from a2a_bridge.agent.upstream import Upstream
from a2a_bridge.config import RouteConfig, exact_url
from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.bindings import JSONRPC, Binding, JsonRpc, Rest, rest_bindings
from a2a_bridge.protocol.bindings.negotiation import VERSION_HEADER
from a2a_bridge.protocol.cards import Card, read_card
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import Call, Operation

_MAX_REDIRECTS = 3
# These say that there is no card at a path. Any other 4xx refuses one that may well be there.
_NO_SUCH_PAGE = (400, 404, 405, 410)


class NoCard(Exception):
    """The agent answers, but not with a card."""

    refusal: A2AError | None = None  # what to pass on, if the agent refused to show it
    may_exist = False


def no_agent() -> A2AError:
    return errors.AGENT_FAILED("The upstream has no card and answers no A2A call")


class Discovery:
    def __init__(self, upstream: Upstream, route: RouteConfig) -> None:
        self._upstream = upstream
        self._route = route
        self.cannot_send: Binding | None = None  # the agent did not know its method for a message
        self.is_pinned = route.agent.version != "auto" and route.agent.endpoint is not None

    async def card(self, caller: Call | None = None) -> tuple[URL, Card]:
        """With the credentials of `caller`, if there is one."""
        upstream, reasons = exact_url(self._route.upstream), list[NoCard]()
        for url in card_urls(self._route):
            try:
                card = await self._card_at(url, caller)
            except (NoCard, Malformed) as reason:
                reasons.append(reason if isinstance(reason, NoCard) else NoCard(str(reason)))
                continue
            # The card at the origin may be a neighbour's.
            is_below = url.raw_path.startswith(upstream.raw_path.rstrip("/") + "/")
            is_withheld = any(reason.may_exist for reason in reasons)
            if not is_withheld or is_below or names_endpoint_under(upstream, card):
                return url, card
        raise min(reasons, key=lambda reason: (reason.refusal is None, "404" in str(reason)))

    async def _card_at(self, url: URL, caller: Call | None) -> Card:
        headers = caller.headers.copy() if caller else CIMultiDict()
        headers.update({"Accept": "application/json", VERSION_HEADER: "1.0"})
        headers.update(self._route.agent.headers)
        url = below(url, "", caller.query if caller else "")
        reply = await self._upstream.get(url, headers)
        for _ in range(_MAX_REDIRECTS):
            target = _redirect(url, reply.headers.get("Location", ""))
            if not 300 <= reply.status < 400 or target is None:
                break
            url, reply = target, await self._upstream.get(target, headers)
        if reply.status != 200:
            reason = NoCard(f"it answers HTTP {reply.status}")
            reason.may_exist = reply.status >= 400 and reply.status not in _NO_SUCH_PAGE
            reason.refusal = reply.failure() if reason.may_exist and reply.status < 500 else None
            raise reason
        return read_card(jsontext.loads(reply.body))

    async def link(self, card: Card | None, caller: Call | None) -> Link | None:
        """The best of the candidates, or None where nothing shows that there is an agent.

        Probes carry the credentials of `caller` only if they prove nothing without.
        """
        links = [self.link_to(candidate, card) for candidate in candidates(self._route, card)]
        if self.is_pinned:
            links[0].confirmed = True
            await self.settle_file_encoding(links[0], caller)
            return links[0]
        links += self._with_other_slash(links, card)
        best, evidence = await self._best_of(links, None)
        if evidence < Evidence.ANSWERED and caller:
            best, evidence = await self._best_of(links, caller)
        if evidence is Evidence.NOTHING and card is None:
            return None
        if evidence >= Evidence.ANSWERED:
            best = await self._told_from_0_1(best, caller)
            best.confirmed = True
        await self.settle_file_encoding(best, caller)
        return best

    async def _best_of(self, links: list[Link], caller: Call | None) -> tuple[Link, Evidence]:
        found: dict[Link, Evidence] = {}
        for link in links:
            found[link] = await self.probe(link, caller)
            if found[link] is Evidence.NOTHING and link.binding is self.cannot_send:
                found[link] = Evidence.OTHER_VERSION
            if found[link] in (Evidence.CONFIRMED, Evidence.DENIED, Evidence.BUSY):
                break  # More probes will not help.
        best = max(found, key=found.__getitem__)
        if found[best] is Evidence.OTHER_VERSION:
            # An endpoint that refuses one version speaks the other, however badly it reads a task.
            for link, evidence in found.items():
                is_sibling = (link.endpoint, link.binding.name) == (
                    best.endpoint,
                    best.binding.name,
                )
                if is_sibling and evidence is Evidence.NOTHING:
                    return link, Evidence.ANSWERED
        return best, found[best]

    async def settle_file_encoding(self, link: Link, caller: Call | None) -> None:
        once, twice = (rest_bindings(depth)["0.3"] for depth in ("once", "twice"))
        is_open = link.binding is once and self._route.agent.rest_base64 == "auto"
        if is_open and await encodes_files_twice(link, caller):
            link.binding = twice

    async def probe(self, link: Link, caller: Call | None) -> Evidence:
        error = await ask_about_nothing(link, caller)
        evidence = evidence_of(error)
        if error and evidence >= Evidence.ANSWERED and self._is_guessed_rest(link):
            # Many a server that is no agent answers every path with the same error in JSON.
            path = f"{link.endpoint.raw_path.rstrip('/')}/{uuid.uuid4()}/{uuid.uuid4()}"
            nowhere = link.endpoint.with_path(path, encoded=True, keep_query=True)
            control = self.link_to(Candidate(nowhere, link.binding, link.tenant), link.card)
            usual = await ask_about_nothing(control, caller)
            if usual and (usual.kind, usual.data) == (error.kind, error.data):
                return Evidence.NOTHING
        return evidence

    def _is_guessed_rest(self, link: Link) -> bool:
        offered = {one.binding for one in link.card.interfaces} if link.card else set()
        is_stated = Rest.name in offered or self._route.agent.binding != "auto"
        return isinstance(link.binding, Rest) and not is_stated

    def link_to(self, candidate: Candidate, card: Card | None) -> Link:
        return Link(self._upstream, self._route, card, *candidate)

    def _with_other_slash(self, links: list[Link], card: Card | None) -> list[Link]:
        """Frameworks redirect to add or remove a closing slash, and calls follow no redirect."""
        return [
            self.link_to(
                Candidate(_toggled(link.endpoint), link.binding, link.tenant, link.later_version),
                card,
            )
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
                evidence_of(await ask_about_nothing(one, caller, Operation.GET_PUSH))
                >= Evidence.ANSWERED
            ):
                return one
        return rival if self.cannot_send is link.binding else link


def _redirect(url: URL, location: str) -> URL | None:
    try:
        target = url.join(exact_url(location))
        return target if location and str(target.origin()) == str(url.origin()) else None
    except ValueError:
        return None


def _toggled(url: URL) -> URL:
    path = url.raw_path.rstrip("/") if url.raw_path.endswith("/") else url.raw_path + "/"
    return url.with_path(path, encoded=True, keep_query=True)
