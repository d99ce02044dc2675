"""Writes the card that callers get: pure for 1.0, and combined for everyone else."""

from a2a_bridge.protocol.bindings import JsonRpc
from a2a_bridge.protocol.cards import reading, security
from a2a_bridge.protocol.cards.authentication import write_authentication
from a2a_bridge.protocol.cards.reading import Card, Interface
from a2a_bridge.protocol.fields import drop
from a2a_bridge.protocol.hub import Json
from a2a_bridge.protocol.registry import DEFAULT_VERSION, NEWEST, OLDEST


def v1_card(card: Card, interfaces: list[Interface]) -> Json:
    """Only fields that 1.0 defines, since strict clients refuse any other."""
    split = security.OneFlowSchemes(card.schemes)
    written = reading.CARD_FIELDS.drop_unknown(dict(card.fields))
    written["supportedInterfaces"] = _supported(interfaces)
    written["capabilities"] = _pure_capabilities(dict(written["capabilities"]))
    written["skills"] = [_pure_skill(dict(skill), split) for skill in written["skills"]]
    if "provider" in written:
        written["provider"] = reading.PROVIDER_FIELDS.drop_unknown(dict(written["provider"]))
    if card.schemes:
        schemes = split.schemes.items()
        written["securitySchemes"] = {name: security.wrapped(scheme) for name, scheme in schemes}
    return written | _requirements(card.requirements, split)


def combined_card(card: Card, interfaces: list[Interface]) -> Json:
    """Every version's fields side by side, which the clients of all of them accept."""
    split = security.OneFlowSchemes(card.schemes)
    written = card.fields | _older_addresses(interfaces)
    written["supportedInterfaces"] = _supported(interfaces)
    written["skills"] = [
        skill | _requirements(skill.get("security", []), split) for skill in written["skills"]
    ]
    if card.can("extendedAgentCard"):
        written["supportsAuthenticatedExtendedCard"] = True
    if card.schemes:
        written["securitySchemes"] = {
            name: card.schemes.get(name, scheme) | security.wrapped(scheme)
            for name, scheme in split.schemes.items()
        }
    if card.requirements:
        written["security"] = card.requirements
        if any(interface.version == OLDEST for interface in interfaces):
            own = written.get("authentication")
            written["authentication"] = write_authentication(own, card.schemes, card.requirements)
    return written | _requirements(card.requirements, split)


def with_bare_scopes(card_or_skill: Json) -> Json:
    """A written card or skill, with each requirement's scopes as a list with no wrapper."""
    card_or_skill = dict(card_or_skill)
    if "skills" in card_or_skill:
        card_or_skill["skills"] = [with_bare_scopes(skill) for skill in card_or_skill["skills"]]
    if "securityRequirements" in card_or_skill:
        card_or_skill["securityRequirements"] = [
            {"schemes": {name: scopes.get("list", []) for name, scopes in one["schemes"].items()}}
            for one in card_or_skill["securityRequirements"]
        ]
    return card_or_skill


def as_version(interfaces: list[Interface], version: str) -> list[Interface]:
    """The interfaces of a card, as they would read had the agent been written for `version`."""
    return list(dict.fromkeys(one._replace(version=version) for one in interfaces))


def _supported(interfaces: list[Interface]) -> list[Json]:
    """0.1 is left out where there is a choice: its clients know nothing of this list."""
    return [
        {"url": one.url, "protocolBinding": one.binding, "protocolVersion": one.version}
        | ({"tenant": one.tenant} if one.tenant and one.version == NEWEST else {})
        for one in [one for one in interfaces if one.version != OLDEST] or interfaces
    ]


def _older_addresses(interfaces: list[Interface]) -> Json:
    version = max(
        (one.version for one in interfaces if one.version != NEWEST), default=DEFAULT_VERSION
    )
    older = [one for one in interfaces if one.version == version] or interfaces
    main = older[0] if older else Interface("", JsonRpc.name, version)
    return {
        "protocolVersion": f"{version}.0",
        "url": main.url,
        "preferredTransport": main.binding,
        "additionalInterfaces": [{"url": one.url, "transport": one.binding} for one in older],
    }


def _pure_capabilities(capabilities: Json) -> Json:
    drop(capabilities, "capabilities", "stateTransitionHistory")
    if "extensions" in capabilities:
        extensions = capabilities["extensions"]
        capabilities["extensions"] = [
            reading.EXTENSION_FIELDS.drop_unknown(dict(e)) for e in extensions
        ]
    return reading.CAPABILITY_FIELDS.drop_unknown(capabilities)


def _pure_skill(skill: Json, split: security.OneFlowSchemes) -> Json:
    requirements = _requirements(skill.pop("security", []), split)
    return reading.SKILL_FIELDS.drop_unknown(skill) | requirements


def _requirements(requirements: list[security.Requirement], split: security.OneFlowSchemes) -> Json:
    return {"securityRequirements": split.requirements(requirements)} if requirements else {}
