"""What `check` makes of its findings: the faults that callers meet, and the keys that mend them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from yarl import URL

from a2a_bridge.agent.discovery.diagnosis import Diagnosis
from a2a_bridge.agent.transport import GRPC_SCHEMES
from a2a_bridge.cli.check_trial import Trial
from a2a_bridge.config.values import ANY_HOST, is_loopback
from a2a_bridge.guarantees.capabilities import CAPABILITIES
from a2a_bridge.protocol.bindings import Binding
from a2a_bridge.protocol.cards import Card
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.dialects.shapes import possible_dialects
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import ACTIVE, MESSAGE, STATUS_UPDATE, TASK, Json, Operation
from a2a_bridge.protocol.registry import JSONRPC, NEWEST, VERSION_0_3

_ISSUER_METADATA = re.compile(r"/\.well-known/(openid-configuration|oauth-authorization-server)")


class SuggestedSetting(NamedTuple):
    name: str  # It is a path below the route, such as `agent.card_url`.
    value: Any
    why: str
    is_set: bool = True  # Otherwise it needs something that only the operator knows.


class Fault(NamedTuple):
    text: str
    fails_callers: bool = False  # Callers in the agent's own version cannot use it directly.
    needs_mend: bool = False


def with_keys(route: Json, keys: list[SuggestedSetting]) -> Json:
    route = dict(route)
    for key in (key for key in keys if key.is_set):
        section, _, name = key.name.rpartition(".")
        if section:
            route[section] = route.get(section, {}) | {name: key.value}
        else:
            route[name] = key.value
    return route


def headers_key(headers: dict[str, str]) -> SuggestedSetting:
    """It names variables, so that no credential is printed."""
    variables = {name: "AGENT_" + re.sub(r"\W", "_", name).upper() for name in headers}
    why = (
        f"Set {', '.join(variables.values())} as in --header. All callers then share this, so a "
        "listener that is not loopback needs `auth`. Leave it out if callers bring their own."
    )
    return SuggestedSetting(
        "agent.headers", {name: f"${{{one}}}" for name, one in variables.items()}, why
    )


def keys_for(found: Diagnosis, *, lends: bool) -> list[SuggestedSetting]:
    keys = []
    if found.card is None and found.speaks:
        why = "Clients begin with the card, so the bridge needs one. Try it with --card-url."
        keys.append(SuggestedSetting("agent.card_url", "<URL or path>", why, is_set=False))
    if any("CERTIFICATE_VERIFY_FAILED" in problem for problem in found.problems):
        why = "Names the CA of the agent's certificate. Try it with SSL_CERT_FILE set to that file."
        keys.append(SuggestedSetting("agent.tls", {"ca_file": "<file>"}, why, is_set=False))
    if card := found.card:
        if lacking := [
            name for name, capability in CAPABILITIES.items() if not card.can(capability)
        ]:
            why = f"The card offers no {' and no '.join(lacking)}, which the bridge can supply."
            keys.append(SuggestedSetting("emulate", lacking, why))
        keys += _auth(card, lends=lends)
    if found.offers_grpc:
        why = "The card offers gRPC. Callers keep it only if the bridge has a port for them."
        keys.append(SuggestedSetting("grpc", {"listen": "127.0.0.1:50051"}, why, is_set=False))
    return keys


def _auth(card: Card, *, lends: bool) -> Iterator[SuggestedSetting]:
    schemes = [one for one in card.schemes.values() if one["type"] in ("oauth2", "openIdConnect")]
    if not schemes:
        return
    # Both kinds of metadata are at a URL that is made from the issuer's (RFC 8414, section 3).
    urls = (one.get("openIdConnectUrl") or one.get("oauth2MetadataUrl", "") for one in schemes)
    issuer = next((_ISSUER_METADATA.sub("", url) for url in urls if url), "")
    jwt: Json = {"issuer": issuer or "<a token's iss>", "audience": "<a token's aud>"}
    why = (
        "The agent takes OAuth tokens. With this the bridge verifies them, so that callers keep "
        "their own tasks and ListTasks works when a token is refreshed."
    )
    yield SuggestedSetting(
        "auth", {"jwt": jwt | ({} if lends else {"forward": True})}, why, is_set=False
    )


def mend_key(faults: list[Fault]) -> list[SuggestedSetting]:
    why = "Callers in the agent's own version get what that version promises, too."
    return (
        [SuggestedSetting("mend", True, why)] if any(fault.needs_mend for fault in faults) else []
    )


def paths_in(card: Card, upstream: str) -> list[str]:
    """The endpoints that a card names outside `upstream`, as paths on its origin."""
    urls = filter(None, (_http_url(interface.url) for interface in card.interfaces))
    below = URL(upstream).raw_path.rstrip("/") + "/"
    paths = ("/" + url.raw_path_qs.lstrip("/") for url in urls)
    return list(dict.fromkeys(path for path in paths if not f"{path}/".startswith(below)))


def faults_in_card(found: Diagnosis, *, has_card_url_flag: bool) -> list[Fault]:
    """Why callers of the agent's own version, who go by its card, would not reach it."""
    if not found.speaks:
        return []
    own, card = found.speaks[0], found.card
    if card is None:
        return [Fault("there is no card", fails_callers=True)]
    # Clients before 1.0 take any interface of their binding, whatever version it states.
    offered = [
        one
        for one in card.interfaces
        if one.binding == own.binding.name
        and (one.version == NEWEST) == (own.binding.version == NEWEST)
    ]
    if not offered:
        why = "the card does not offer it"
    elif own.binding.version == VERSION_0_3 and not card.compatibility.suits_pre_1_0:
        why = "the card lacks a field that their SDKs require"
    elif found.has_old_card_name and not (card.compatibility.predates_0_3 or has_card_url_flag):
        why = "clients since 0.3 do not find the card"
    elif all(_is_wrong_url(one.url, own.endpoint) for one in offered):
        why = f"the card sends them to {offered[0].url}, and the agent answers at {own.endpoint}"
    else:
        return []
    return [Fault(why, fails_callers=True)]


def _is_wrong_url(claimed: str, endpoint: URL) -> bool:
    """Another host is never dialled. It may be the agent's public name, and so is not judged."""
    if endpoint.scheme in GRPC_SCHEMES:  # Its clients take HOST:PORT, with no scheme or path.
        address = claimed.removeprefix("dns:///")
        url = None if "/" in address else _http_url(f"https://{address}")
        endpoint = URL.build(scheme="https", authority=endpoint.raw_authority)
    else:
        url = _http_url(claimed)
    if url is None:
        return True
    if url.host in ANY_HOST:
        return True
    if not (
        url.host == endpoint.host
        or (is_loopback(url.host or "") and is_loopback(endpoint.host or ""))
    ):
        return is_loopback(url.host or "")
    if url.port != endpoint.port:
        return is_loopback(url.host or "")
    return url.scheme != endpoint.scheme or url.path.rstrip("/") != endpoint.path.rstrip("/")


def _http_url(text: str) -> URL | None:
    with suppress(ValueError):
        if (url := URL(text)).scheme in ("http", "https") and url.host:
            return url
    return None


def faults_in_answers(trial: Trial, version: str) -> list[Fault]:
    """Holds what the agent did in the trial against the promises of its own version."""
    faults = [Fault("It has no ListTasks", needs_mend=True)] if trial.lacks_list else []
    if trial.agent and trial.agent.binding.version == version:
        for operation, results in trial.results.items():
            with suppress(Malformed):  # The trial has reported that.
                faults += _faults_in(trial.agent.binding, operation, results)
    return list(dict.fromkeys(faults))


def _faults_in(binding: Binding, operation: Operation, results: list[Any]) -> Iterator[Fault]:
    dialect, known, needs_final = binding.dialect, KnownIds(), binding is JSONRPC[VERSION_0_3]
    if any(dialect.name not in possible_dialects(result, wrapped=True) for result in results):
        yield Fault(f"its answers are not in the form of {dialect.version}", fails_callers=True)
    for position, result in enumerate(results):
        lacks_final = needs_final and type(result) is dict and "final" not in result
        event = dialect.read_event(result, known)
        if operation is Operation.SEND:
            is_early = event.kind == TASK and event.value["status"]["state"] in ACTIVE
            if is_early and dialect.traits.blocks_by_default:
                yield Fault("It answers a message before its task has ended", needs_mend=True)
        elif (
            position == 0
            and dialect.traits.stream_opens_with_task
            and event.kind not in (TASK, MESSAGE)
        ):
            yield Fault("Its stream does not begin with the task", needs_mend=True)
        elif lacks_final and event.kind == STATUS_UPDATE:  # The Python client raises on that.
            yield Fault("Its status updates lack `final`", fails_callers=True, needs_mend=True)
