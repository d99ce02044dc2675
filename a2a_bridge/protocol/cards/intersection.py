"""One card for several instances: it promises what all do, and requires what any does."""

from dataclasses import replace
from functools import reduce

from a2a_bridge.protocol.cards.reading import Card
from a2a_bridge.protocol.cards.security import Requirement
from a2a_bridge.protocol.hub import Json


def intersection(cards: list[Card]) -> Card:
    """Whatever is no promise, such as the name, is the first card's."""
    return reduce(_both, cards)


def _both(one: Card, other: Card) -> Card:
    ours, theirs = one.fields, other.fields
    fields = _with_shared(ours, theirs, "defaultInputModes", "defaultOutputModes")
    fields["capabilities"] = _capabilities(ours["capabilities"], theirs["capabilities"])
    by_id = {skill["id"]: skill for skill in theirs["skills"]}
    fields["skills"] = [
        _skill(own, by_id[own["id"]]) for own in ours["skills"] if own["id"] in by_id
    ]
    requirements = _all_of(one.requirements, other.requirements)
    return replace(
        one, fields=fields, schemes=other.schemes | one.schemes, requirements=requirements
    )


def _capabilities(ours: Json, theirs: Json) -> Json:
    shared = {name: item for name, item in ours.items() if theirs.get(name) == item}
    shared |= {name: False for name in ours if name not in shared and type(ours[name]) is bool}
    sides = [{one["uri"]: one for one in side.get("extensions", ())} for side in (ours, theirs)]
    extensions = {uri: one for uri, one in sides[0].items() if uri in sides[1]}
    for side in reversed(sides):
        extensions |= {uri: one for uri, one in side.items() if one.get("required")}
    return shared | ({"extensions": list(extensions.values())} if extensions else {})


def _skill(ours: Json, theirs: Json) -> Json:
    skill = _with_shared(ours, theirs, "inputModes", "outputModes")
    if security := _all_of(ours.get("security", []), theirs.get("security", [])):
        skill["security"] = security
    return skill


def _with_shared(ours: Json, theirs: Json, *names: str) -> Json:
    """A copy, in which each of these lists holds only what both have."""
    both = [name for name in names if name in ours and name in theirs]
    return ours | {name: [item for item in ours[name] if item in theirs[name]] for name in both}


def _all_of(ours: list[Requirement], theirs: list[Requirement]) -> list[Requirement]:
    """Each is a list of alternatives, and a caller cannot know which instance it will meet."""
    if not (ours and theirs):
        return ours or theirs
    return [one for one in ours if one in theirs] or [_merged(one, theirs[0]) for one in ours]


def _merged(one: Requirement, other: Requirement) -> Requirement:
    return {
        scheme: list(dict.fromkeys(one.get(scheme, []) + other.get(scheme, [])))
        for scheme in one | other
    }
