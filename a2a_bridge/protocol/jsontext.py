"""JSON bytes to values and back, with every number kept exact.

jiter reads, because orjson would round an integer past 64 bits, and finding out would take
another pass over each body. Fractions become `Decimal`s for the same reason. orjson writes.
"""

import re
from codecs import BOM_UTF8
from contextlib import suppress
from decimal import Decimal
from typing import Any

import jiter
import orjson

from a2a_bridge.protocol.errors import Malformed, Untranslatable
from a2a_bridge.protocol.jsonsize import MAX_VALUES, has_too_many_values

MAX_DEPTH = 200  # jiter's own limit

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_MAX_REPLACED = 10_000


class NotJson(Malformed):
    """The bytes break JSON's grammar, as opposed to one of the bridge's limits."""


def loads(text: bytes, refuse_duplicates: bool = False) -> Any:
    if len(text) > MAX_VALUES and has_too_many_values(text):
        raise Malformed("the JSON", f"is past the limit of {MAX_VALUES:,} values")
    try:
        if refuse_duplicates:
            return loads_unlimited(text, refuse_duplicates=True)
        return jiter.from_json(text, allow_inf_nan=False, float_mode="decimal")
    except (ValueError, ArithmeticError) as error:
        if text.startswith(BOM_UTF8):
            return loads_unlimited(text)
        raise _explain(text, str(error)) from None


def loads_unlimited(text: bytes, *, refuse_duplicates: bool = False) -> Any:
    """Reads any number of values, so it is for the bridge's own text, or what `loads` has read."""
    try:
        return jiter.from_json(
            text.removeprefix(BOM_UTF8),
            allow_inf_nan=False,
            float_mode="decimal",
            catch_duplicate_keys=refuse_duplicates,
        )
    except (ValueError, ArithmeticError) as error:
        raise _explain(text, str(error)) from None


def _explain(text: bytes, complaint: str) -> Malformed:
    if complaint.startswith("Detected duplicate key"):
        return Malformed("the JSON", "has the same member twice in one object")
    if "recursion limit" in complaint:
        return Malformed("the JSON", f"is nested past the limit of {MAX_DEPTH} levels")
    if "number out of range" in complaint or "decimal." in complaint:
        return Malformed("a number", "is too large to carry exactly")
    if "hex escape" in complaint and _SURROGATE.search(text):
        return Untranslatable(
            "a string", "holds half of a UTF-16 surrogate pair", _parse_approximately(text)
        )
    return NotJson("the body", f"is not JSON: {complaint}")


def _parse_approximately(text: bytes) -> Any:
    text, replaced = _SURROGATE.subn(rb"\\ufffd", text, _MAX_REPLACED)
    if replaced == _MAX_REPLACED:  # a pattern is too slow for millions, and any letter will do
        text = text.replace(b"\\ud", b"\\u0").replace(b"\\uD", b"\\u0")
    if len(text) > MAX_VALUES:
        with suppress(ValueError):  # exact fractions are too slow to read twice
            return jiter.from_json(text.removeprefix(BOM_UTF8), allow_inf_nan=False)
    return loads(text)


def dumps(value: Any, option: int = 0) -> bytes:
    try:
        return orjson.dumps(value, _verbatim, option)
    except orjson.JSONEncodeError:
        return orjson.dumps(_with_long_integers_verbatim(value), _verbatim, option)


def canonical(value: Any) -> bytes:
    """The same bytes for equal values, whatever the order of their keys."""
    return dumps(value, orjson.OPT_SORT_KEYS)


def pretty(value: Any) -> str:
    return dumps(value, orjson.OPT_INDENT_2).decode()


def _verbatim(number: object) -> orjson.Fragment:
    if type(number) is not Decimal:
        raise TypeError(f"{type(number).__name__} is not a JSON type")
    return orjson.Fragment(str(number))


def _with_long_integers_verbatim(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_long_integers_verbatim(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_long_integers_verbatim(item) for item in value]
    return orjson.Fragment(str(value)) if type(value) is int else value
