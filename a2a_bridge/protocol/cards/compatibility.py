"""Which callers could use a card just as its agent serves it."""

from typing import Any, NamedTuple

from a2a_bridge.protocol.clients import SdkQuirks
from a2a_bridge.protocol.hub import Json
from a2a_bridge.protocol.registry import NEWEST, VERSION_0_3, served_as

# The older SDKs refuse a card that lacks one of these (0.3, 5.5).
_OLDER_CARD = {"url", "name", "description", "version", "capabilities", "skills"} | {
    "defaultInputModes",
    "defaultOutputModes",
}
_OLDER_SKILL = {"id", "name", "description", "tags"}


class CardCompatibility(NamedTuple):
    suits_1_0: bool
    suits_pre_1_0: bool
    has_wrapped_scopes: bool
    predates_0_3: bool  # Those that it was written for look for it under the old name.

    def suits(self, version: str, client: SdkQuirks) -> bool:
        if version == NEWEST:
            return self.suits_1_0 and not (client.needs_bare_scopes and self.has_wrapped_scopes)
        return self.suits_pre_1_0


def compatibility_of(card: Json) -> CardCompatibility:
    skills, listed = _objects(card.get("skills")), _objects(card.get("supportedInterfaces"))
    versions = {served_as(str(one.get("protocolVersion") or NEWEST)) for one in listed}
    requirements = (
        one for owner in (card, *skills) for one in _objects(owner.get("securityRequirements"))
    )
    return CardCompatibility(
        suits_1_0=NEWEST in versions,
        suits_pre_1_0=card.keys() >= _OLDER_CARD
        and all(one.keys() >= _OLDER_SKILL for one in skills),
        has_wrapped_scopes=any(
            type(scopes) is dict
            for one in requirements
            if type(one.get("schemes")) is dict
            for scopes in one["schemes"].values()
        ),
        predates_0_3=not listed and str(card.get("protocolVersion") or "") < VERSION_0_3,
    )


def _objects(value: Any) -> list[Json]:
    return [one for one in value if type(one) is dict] if type(value) is list else []
