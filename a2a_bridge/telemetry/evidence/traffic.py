"""The counts of a period of time. They are plain dicts, since an overview adds up thousands."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

# Its keys are stored. Each is a field of `Traffic`, with a space and a key if that is a Counter.
Counts = dict[str, int]
Periods = dict[int, Counts]  # The keys are their starts.


@dataclass(slots=True)
class Traffic:
    native: Counter[str]  # These are calls by caller version.
    needed: Counter[str]
    webhooks: Counter[str]  # These are deliveries by outcome.
    errors: int  # These are the calls that got any error.
    server_errors: int  # These are the errors that the caller could not have avoided.
    junk: int  # These are requests that were no A2A call.

    @property
    def calls(self) -> int:
        return self.native.total() + self.needed.total()


def calls_key(version: str, *, is_needed: bool) -> str:
    return f"{'needed' if is_needed else 'native'} {version}"


def add_counts(own: Counts, other: Counts) -> None:
    for key, count in other.items():
        own[key] = own.get(key, 0) + count


def traffic_of(periods: Iterable[Counts]) -> Traffic:
    summed: Counts = {}
    for counts in periods:
        add_counts(summed, counts)
    return Traffic(
        native=_under("native ", summed),
        needed=_under("needed ", summed),
        webhooks=_under("webhooks ", summed),
        errors=summed.get("errors", 0),
        server_errors=summed.get("server_errors", 0),
        junk=summed.get("junk", 0),
    )


def traffic_since(periods: Periods, since: float) -> Traffic:
    """The sum of those that start after `since`."""
    return traffic_of(counts for start, counts in periods.items() if start > since)


def _under(kind: str, counts: Counts) -> Counter[str]:
    return Counter({key[len(kind) :]: n for key, n in counts.items() if key.startswith(kind)})
