"""Tells from a value's shape which dialects it could be in."""

from typing import Any

from a2a_bridge.protocol.dialects.reading import WRAPPERS
from a2a_bridge.protocol.hub import Json
from a2a_bridge.protocol.vocabulary import ENUMS

DialectSet = frozenset[str]

_ALL = frozenset({"1.0", "0.3", "0.3-rest", "0.1"})
_PROTO = frozenset({"1.0", "0.3-rest"})
_V10, _V03, _REST, _V01 = (frozenset({name}) for name in ("1.0", "0.3", "0.3-rest", "0.1"))
_DISTINGUISHING_KEYS = {"state", "role", "parts", "content", "status", "message", "artifact"}
_DISTINGUISHING_KEYS |= {"history", "artifacts"}
_SPELLINGS = [
    pair for value in (ENUMS.states | ENUMS.roles).values() for pair in value.spelling.items()
]
_SPELLED_BY = {
    spelling: frozenset(name for name, same in _SPELLINGS if same == spelling)
    for _, spelling in _SPELLINGS
}


def possible_dialects(value: Any, *, wrapped: bool | None) -> DialectSet:
    """Empty for a mixture. `wrapped` says whether 1.0 would wrap the value here, if known."""
    if type(value) is not dict:
        return _ALL
    return _ALL.intersection(*_signs_at_top(value, wrapped))


def _signs_at_top(value: Json, wrapped: bool | None) -> set[DialectSet]:
    """Each sign is the set of dialects that write something which the value holds."""
    signs: set[DialectSet] = set()
    wrapper = None if "status" in value else next(filter(WRAPPERS.__contains__, value), None)
    if wrapper and type(value[wrapper]) is dict:
        signs.add(frozenset() if wrapped is False else _PROTO)
        value = value[wrapper]
    elif value.keys().isdisjoint(("status", "artifact", "parts", "content")):
        return signs
    elif wrapped:
        signs.add(_ALL - _PROTO)
    signs.add(_V03 if "kind" in value else _ALL - _V03)
    if "final" in value:
        signs.add(_ALL - _V10)
    _add_signs(value, signs)
    return signs


def _add_signs(value: Json, signs: set[DialectSet]) -> None:
    for name in value.keys() & _DISTINGUISHING_KEYS:
        item = value[name]
        if name == "content" and "parts" not in value:
            signs.add(_REST)
        if type(item) is str:
            if name in ("state", "role"):
                signs.add(_SPELLED_BY.get(item, _ALL))
        elif type(item) is dict:
            if name in ("status", "message", "artifact"):
                _add_signs(item, signs)
        elif type(item) is not list:
            continue
        elif name == "parts" or (name == "content" and not value.get("parts")):
            signs.update(map(_part, item))
        elif name in ("history", "artifacts"):
            for inner in item:
                if type(inner) is dict:
                    _add_signs(inner, signs)


def _part(part: Any) -> DialectSet:
    if type(part) is not dict:
        return _ALL
    if "kind" in part:
        return _V03
    if part.get("type") in ("text", "file", "data"):
        return _V01
    if "file" in part:
        return _REST
    return _V10 if "raw" in part or "url" in part else _PROTO
