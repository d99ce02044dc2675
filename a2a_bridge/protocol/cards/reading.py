"""Reads a card of any version into the parts that the bridge treats differently."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from a2a_bridge.config.versions import parse_version
from a2a_bridge.protocol import ids
from a2a_bridge.protocol.bindings import JsonRpc, Rest
from a2a_bridge.protocol.cards import security
from a2a_bridge.protocol.cards.authentication import read_authentication
from a2a_bridge.protocol.cards.compatibility import CardCompatibility, compatibility_of
from a2a_bridge.protocol.cards.lenient import objects, salvage
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.fields import Fields, Strings
from a2a_bridge.protocol.hub import Json
from a2a_bridge.protocol.registry import NEWEST, served_as

_MAX_SKILLS = 20_000  # reading more would hold up other calls
CARD_FIELDS = Fields(
    "card",
    name=str,
    description=str,
    version=str,
    provider=dict,
    documentationUrl=str,
    iconUrl=str,
    capabilities=dict,
    defaultInputModes=Strings,
    defaultOutputModes=Strings,
    skills=list,
    securitySchemes=dict,
    supportedInterfaces=list,
    signatures=list,
    url=str,
    preferredTransport=str,
    additionalInterfaces=list,
    protocolVersion=str,
    supportsAuthenticatedExtendedCard=bool,
)
SKILL_FIELDS = Fields(
    "skill",
    id=str,
    name=str,
    description=str,
    tags=Strings,
    examples=Strings,
    inputModes=Strings,
    outputModes=Strings,
)
CAPABILITY_FIELDS = Fields(
    "capabilities",
    streaming=bool,
    pushNotifications=bool,
    extensions=list,
    extendedAgentCard=bool,
    stateTransitionHistory=bool,
)
EXTENSION_FIELDS = Fields("extension", uri=str, description=str, required=bool, params=dict)
PROVIDER_FIELDS = Fields("provider", organization=str, url=str)
_INTERFACE = Fields(
    "interface", url=str, protocolBinding=str, transport=str, protocolVersion=str, tenant=str
)
_BINDINGS = {"JSON-RPC": JsonRpc.name, "": JsonRpc.name, "REST": Rest.name, "HTTP_JSON": Rest.name}


class Interface(NamedTuple):
    url: str
    binding: str
    version: str  # blank if the card does not say
    tenant: str = ""
    # Such as 1.1, which is served as 1.0 but may insist on its own name.
    advertised_version: str = ""


@dataclass(frozen=True)
class Card:
    fields: Json  # what is passed on, under 1.0's names; each skill has its `security`
    interfaces: list[Interface]
    schemes: dict[str, Json]
    requirements: list[security.Requirement]
    served_as_version: str  # It is 0.3 for a `protocolVersion` of 0.2.5, and blank for none.
    has_0_1_marks: bool
    compatibility: CardCompatibility
    path: str = ""  # where the agent serves it, if it was fetched

    def can(self, capability: str) -> bool:
        return bool(self.fields["capabilities"].get(capability))

    @cached_property
    def required_extensions(self) -> list[str]:
        extensions = self.fields["capabilities"].get("extensions", ())
        return [extension["uri"] for extension in extensions if extension.get("required")]


def read_card(value: Any) -> Card:
    if type(value) is not dict or not value.keys() & {"name", "skills", "capabilities"}:
        raise Malformed("", "is not an agent card")
    if type(value.get("skills")) is list and len(value["skills"]) > _MAX_SKILLS:
        raise Malformed("card.skills", f"is past the limit of {_MAX_SKILLS:,} skills")
    compatibility = compatibility_of(value)
    about = salvage(value, CARD_FIELDS, name="", description="", version="", skills=[])
    for modes in ("defaultInputModes", "defaultOutputModes"):
        about.setdefault(modes, ["text/plain"])
    about.pop("signatures", None)  # no signature survives a change of address
    stated_version = about.pop("protocolVersion", "")
    has_0_1_marks = "authentication" in about and not stated_version
    interfaces = _take_interfaces(about, stated_version)
    schemes, requirements = _take_security(about)
    about["capabilities"] = _read_capabilities(about)
    about["skills"] = [_read_skill(skill) for skill in objects(about["skills"], "card.skills")]
    if "provider" in about:
        about["provider"] = salvage(about["provider"], PROVIDER_FIELDS, organization="", url="")
    version = served_as(stated_version)
    return Card(about, interfaces, schemes, requirements, version, has_0_1_marks, compatibility)


def _take_interfaces(about: Json, stated_version: str) -> list[Interface]:
    main = {"url": about.pop("url", None), "transport": about.pop("preferredTransport", None)}
    older = [main, *objects(about.pop("additionalInterfaces", []), "card.additionalInterfaces")]
    newer = objects(about.pop("supportedInterfaces", []), "card.supportedInterfaces")
    found = [_read_interface(one, NEWEST) for one in newer]
    found += [_read_interface(one, stated_version) for one in older]
    return [interface for interface in dict.fromkeys(found) if interface.url]


def _read_interface(given: Json, usual_version: str) -> Interface:
    fields = salvage(given, _INTERFACE, url="", tenant="")
    binding = (fields.get("protocolBinding") or fields.get("transport", "")).strip().upper()
    stated = fields.get("protocolVersion") or usual_version
    version, exact = served_as(stated), parse_version(stated)
    url, binding = fields["url"].strip(), _BINDINGS.get(binding, binding)
    return Interface(url, binding, version, fields["tenant"], exact if exact != version else "")


def _take_security(about: Json) -> tuple[dict[str, Json], list[security.Requirement]]:
    given = about.pop("securitySchemes", {})
    schemes = {name: security.read_scheme(scheme) for name, scheme in given.items()}
    requirements = security.take_requirements(about)
    if not (schemes and requirements):
        older = read_authentication(about.get("authentication"), schemes)
        requirements = requirements or older
    return schemes, requirements


def _read_capabilities(about: Json) -> Json:
    capabilities = salvage(about.get("capabilities"), CAPABILITY_FIELDS)
    if about.pop("supportsAuthenticatedExtendedCard", False):
        capabilities["extendedAgentCard"] = True
    if "extensions" in capabilities:
        extensions = objects(capabilities["extensions"], "capabilities.extensions")
        capabilities["extensions"] = [salvage(one, EXTENSION_FIELDS, uri="") for one in extensions]
    return capabilities


def _read_skill(given: Json) -> Json:
    skill = salvage(given, SKILL_FIELDS, description="", tags=[])
    skill.setdefault("id", skill.get("name") or ids.derived(skill))
    skill.setdefault("name", skill["id"])
    try:
        requirements = security.take_requirements(skill)
    except Malformed as fault:
        raise fault.within("skills") from None
    return skill | ({"security": requirements} if requirements else {})
