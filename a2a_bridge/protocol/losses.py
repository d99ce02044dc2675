"""Counts what could not cross. Names come from the code, never from a peer, so they are few."""

from collections import Counter

LOSSES: Counter[str] = Counter()


def count_loss(what: str) -> None:
    LOSSES[what] += 1
