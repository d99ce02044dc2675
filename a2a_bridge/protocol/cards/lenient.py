"""One wrong field in a card should not make its agent unreachable."""

from typing import Any

from pydantic.alias_generators import to_snake

from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.fields import Fields, Strings
from a2a_bridge.protocol.hub import Json
from a2a_bridge.protocol.losses import count_loss


def salvage(value: Any, fields: Fields, **defaults: Any) -> Json:
    """Tidies an object, mending or dropping what has the wrong type, and fills in `defaults`."""
    card: Json = value if type(value) is dict else {}
    while True:
        try:
            fields.normalize(card)
        except Malformed as fault:
            _coerce_or_drop(card, fields, fault.field)
        else:
            return defaults | card


def objects(items: list[Any], label: str) -> list[Json]:
    if any(type(item) is not dict for item in items):
        count_loss(label)
    return [item for item in items if type(item) is dict]


def _coerce_or_drop(value: Json, fields: Fields, name: str) -> None:
    given = name if value.get(name) is not None else to_snake(name)
    item, expected = value.pop(given), fields.types[name]
    if expected is Strings and type(item) in (str, list):
        value[name] = [item] if type(item) is str else [one for one in item if type(one) is str]
    elif expected is str and type(item) not in (dict, list, bool):
        value[name] = str(item)
    else:
        count_loss(f"{fields.label}.{name}")
