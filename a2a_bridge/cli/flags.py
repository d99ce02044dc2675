"""Flags that stand for config values, and are checked as those are."""

import os
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from a2a_bridge.config import values

CONFIG_VARIABLE = "A2A_BRIDGE_CONFIG"


def add_config(parser: Any) -> None:
    """It takes a parser or one of its groups, whose common type argparse keeps private."""
    default, shown = os.environ.get(CONFIG_VARIABLE), f"default: ${CONFIG_VARIABLE}"
    parser.add_argument("--config", default=default, metavar="FILE", help=shown)


def _checked_as(kind: Any) -> Callable[[str], str]:
    def check(text: str) -> str:
        try:
            return str(TypeAdapter(kind).validate_python(text.strip()))
        except ValidationError as error:
            raise ArgumentTypeError(str(error.errors()[0]["ctx"]["error"])) from None

    return check


def header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise ArgumentTypeError("must be written as 'Name: value'")
    return _checked_as(values.HeaderName)(name), _checked_as(values.HeaderValue)(value)


def count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ArgumentTypeError("must be a whole number above 0")
    return int(text)


url, address = _checked_as(values.Url), _checked_as(values.Address)
url_or_path = _checked_as(values.UrlOrPath)
