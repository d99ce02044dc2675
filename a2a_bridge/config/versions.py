"""The versions that a config may name, and the one reader of version numbers."""

import re
from typing import Literal

VersionName = Literal["1.0", "0.3", "0.1"]

_NUMBER = re.compile(r"v?([0-9]+)(?:\.([0-9]+)(?:\.[0-9]+)?)?")


def parse_version(stated: str) -> str:
    """Major and minor, or the text itself if it is no version. 0.2 is a part of 0.3."""
    found = _NUMBER.fullmatch(text := stated.strip().lower())
    version = f"{found[1]}.{found[2] or 0}" if found else text
    return "0.3" if version == "0.2" else version
