"""Timestamps as 1.0 wants them: UTC, ending in Z, with the precision they came with."""

import re
from datetime import UTC, datetime

_PLAIN_UTC = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?)(?:Z|\+00:00|)", re.ASCII)
_FRACTION = re.compile(r":\d\d[.,](\d{1,9})", re.ASCII)


def in_utc(text: str) -> str | None:
    """None if it is no ISO 8601 time. A time with no offset is taken for UTC."""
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
