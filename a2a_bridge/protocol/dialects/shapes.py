"""Tells from a value's shape which dialects it could be in."""

from collections.abc import Iterator
from typing import Any

from a2a_bridge.protocol.dialects.reading import WRAPPERS
from a2a_bridge.protocol.hub import Json
from a2a_bridge.protocol.vocabulary import ENUMS

Names = frozenset[str]

_ALL = frozenset({"1.0", "0.3", "0.3-rest", "0.1"})
_PROTO = frozenset({"1.0", "0.3-rest"})
_V10, _V03, _REST, _V01 = (frozenset({name}) for name in ("1.0", "0.3", "0.3-rest", "0.1"))
_SPELLINGS = [
    pair for value in (ENUMS.states | ENUMS.roles).values() for pair in value.spelling.items()
]
_SPELLED_BY = {
    spelling: frozenset(name for name, same in _SPELLINGS if same == spelling)
    for _, spelling in _SPELLINGS
}


def possible_dialects(value: Any, *, wrapped: bool | None) -> Names:
    """Empty for a mixture. `wrapped` says whether 1.0 would wrap the value here, if known."""
    if type(value) is not dict:
        return _ALL
    return _ALL.intersection(*_evidence(value, wrapped))


def _evidence(value: Json, wrapped: bool | None) -> Iterator[Names]:
    wrapper = None if "status" in value else next((key for key in value if key in WRAPPERS), None)
    if wrapper and type(value[wrapper]) is dict:
        yield frozenset() if wrapped is False else _PROTO
        value = value[wrapper]
    elif not value.keys() & {"status", "artifact", "parts", "content"}:
        return
    elif wrapped:
        yield _ALL - _PROTO
    yield _V03 if "kind" in value else _ALL - _V03
    if "final" in value:
        yield _ALL - _V10
    yield from _inside(value)


def _inside(value: Any) -> Iterator[Names]:
    if type(value) is not dict:
        return
    for name in ("state", "role"):
        if type(value.get(name)) is str and value[name] in _SPELLED_BY:
            yield _SPELLED_BY[value[name]]
    if "content" in value and "parts" not in value:
        yield _REST
    for part in _items(value, "parts") or _items(value, "content"):
        yield _part(part)
    for name in ("status", "message", "artifact"):
        yield from _inside(value.get(name))
    for item in (*_items(value, "history"), *_items(value, "artifacts")):
        yield from _inside(item)


def _part(part: Any) -> Names:
    if type(part) is not dict:
        return _ALL
    if "kind" in part:
        return _V03
    if part.get("type") in ("text", "file", "data"):
        return _V01
    if "file" in part:
        return _REST
    return _V10 if part.keys() & {"raw", "url"} else _PROTO


def _items(value: Json, name: str) -> list[Any]:
    items = value.get(name)
    return items if type(items) is list else []
