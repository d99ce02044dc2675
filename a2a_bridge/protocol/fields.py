"""Checks and tidies the fields of one JSON object, without looking into what users own."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Any

from pydantic.alias_generators import to_snake

from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Json
from a2a_bridge.protocol.losses import count_loss

PARKING_KEY = "a2a-bridge/parked"


class Strings:
    """Marks a field that holds a list of strings."""


class Enum:
    """Marks a field that holds an enum value, by its name or by its number."""


class Foreign:
    """Marks a name that means nothing to the sender but would to the receiver. It is dropped."""


_INTEGER = re.compile(r"-?[0-9]{1,18}")
_PLAIN_UTC = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?)(?:Z|\+00:00|)", re.ASCII)
_FRACTION = re.compile(r":\d\d[.,](\d{1,9})", re.ASCII)
_USUAL_TYPES: dict[type, type] = {Enum: str, object: dict}
_TYPE_NAMES = {
    str: "a string",
    Enum: "a string",
    int: "an integer",
    bool: "true or false",
    dict: "an object",
    list: "a list",
    Strings: "a list of strings",
}


class Fields:
    """The known fields of one kind of object, and their types."""

    def __init__(self, label: str, /, **types: type) -> None:
        self.label = label
        self.types = types
        self._names = frozenset(types)
        self._usual = {name: _USUAL_TYPES.get(kind, kind) for name, kind in types.items()}
        self._camel = {to_snake(name): name for name in types if not name.islower()}

    def normalize(self, value: Any) -> None:
        """Makes `value` hold its known fields in camelCase, of the right types, and never null."""
        if type(value) is not dict:
            raise Malformed("", "must be an object")
        usual = self._usual
        try:
            for name in value:
                if usual[name] is not type(value[name]):
                    break
            else:
                return
        except KeyError:
            pass
        self._repair(value)

    def defines(self, name: str) -> bool:
        return name in self.types or name in self._camel

    def drop_unknown(self, value: Json) -> Json:
        """Drops the unknown fields of `value`, for a peer that refuses them."""
        if not self._names.issuperset(value):
            for name in value.keys() - self._names:
                del value[name]
                count_loss(f"{self.label}.(unknown)")
        return value

    def _repair(self, value: Json) -> None:
        for given in list(value):
            name = self._camel.get(given, given)
            expected = self.types.get(name, object)
            if expected is object:
                if name != given:
                    value.setdefault(name, value.pop(given))
            elif value[given] is None:
                del value[given]
            elif expected is Foreign or (name != given and value.get(name) is not None):
                del value[given]
                count_loss(f"{self.label}.{name}")
            else:
                value[name] = self._coerced(name, value[given], expected)
                if name != given:
                    del value[given]

    def _coerced(self, name: str, item: Any, expected: type) -> Any:
        """ProtoJSON and query strings spell integers and booleans as text, and enums as numbers."""
        if _fits(item, expected):
            return item
        if expected is int and isinstance(item, str | float | Decimal):
            digits = str(item).removesuffix(".0")
            if _INTEGER.fullmatch(digits):
                return int(digits)
        if expected is bool and item in ("true", "false"):
            return item == "true"
        if expected is Enum and type(item) in (str, int):
            return str(item)
        raise Malformed(name, f"must be {_TYPE_NAMES[expected]}")


def _fits(item: Any, expected: type) -> bool:
    if expected is Strings:
        return type(item) is list and all(type(one) is str for one in item)
    return type(item) is expected


def require(value: Json, *names: str) -> None:
    for name in names:
        if value.get(name, "") == "":
            raise Malformed(name, "is required")


def read_field(parent: Json, name: str, read: Callable[[Any], object]) -> None:
    """Reads one field, so that a fault names its whole path."""
    try:
        read(parent[name])
    except Malformed as fault:
        raise fault.within(name) from None


def read_each(parent: Json, name: str, read: Callable[[Any], object]) -> None:
    """Reads the items of one list, so that a fault names its whole path."""
    items = parent.get(name, ())
    try:
        for item in items:
            read(item)
    except Malformed as fault:
        raise at_index(fault, name, items, item) from None


def at_index(fault: Malformed, name: str, items: list[Any], item: Any) -> Malformed:
    position = next(index for index, other in enumerate(items) if other is item)
    return fault.within(f"{name}[{position}]")


def rename(value: Json, old: str, new: str) -> None:
    if old in value:
        value[new] = value.pop(old)


def drop(value: Json, label: str, *names: str) -> None:
    """Drops fields that cannot cross, in either casing, and counts them."""
    for name in names:
        for spelling in _spellings(name):
            if spelling in value and value.pop(spelling) not in (None, ""):
                count_loss(f"{label}.{name}")


@cache
def _spellings(name: str) -> set[str]:
    return {name, to_snake(name)}


def park(value: Json, *names: str) -> None:
    """Moves fields that the receiver cannot hold into its metadata, where they survive an echo."""
    if moved := {name: value.pop(name) for name in names if name in value}:
        metadata = value.setdefault("metadata", {})
        earlier = metadata.get(PARKING_KEY)
        metadata[PARKING_KEY] = earlier | moved if type(earlier) is dict else moved


def unpark(value: Json, **types: type) -> None:
    """Restores the named fields, and no others: anyone can write to metadata."""
    metadata = value.get("metadata")
    parked = metadata.get(PARKING_KEY) if type(metadata) is dict else None
    if type(parked) is not dict:
        return
    for name, expected in types.items():
        if _fits(parked.get(name), expected):
            value[name] = parked.pop(name)
    if not parked:
        remove_metadata(value, PARKING_KEY)


def remove_metadata(value: Json, key: str) -> None:
    """Removes a key that the bridge put in metadata, and the metadata if that was all it held."""
    del value["metadata"][key]
    if not value["metadata"]:
        del value["metadata"]


def in_utc(text: str) -> str | None:
    """A timestamp as 1.0 wants it, ending in Z, or None if it is no ISO 8601 time.

    A time with no offset is taken for UTC.
    """
    try:
        moment = datetime.fromisoformat(text.upper())
        if plain := _PLAIN_UTC.fullmatch(text):
            return plain[1] + "Z"
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None
    fraction = _FRACTION.search(text)
    seconds = moment.replace(tzinfo=None).isoformat(timespec="seconds")
    return f"{seconds}.{fraction[1]}Z" if fraction else f"{seconds}Z"


def sortable(timestamp: str) -> str:
    """A fixed-width form of a hub timestamp, which sorts as text."""
    return timestamp[:19] + timestamp[20:-1].ljust(9, "0")


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
