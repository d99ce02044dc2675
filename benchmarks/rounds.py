"""Entrants take turns, and are compared within a round, when the machine was in the same mood."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from statistics import median
from typing import TypeVar

from benchmarks.workloads import Turn

Outcome = TypeVar("Outcome")

_PATIENCE_SECONDS = 120


async def take_turns(
    entrants: Mapping[str, Callable[[], Awaitable[Outcome]]], rounds: int, *, warm_up: bool = True
) -> dict[str, list[Outcome]]:
    names = list(entrants)
    outcomes: dict[str, list[Outcome]] = {name: [] for name in names}
    for _ in range(warm_up + rounds):
        for name in names:
            outcomes[name].append(await _take_turn(name, entrants[name]))
        names.append(names.pop(0))  # so that nobody always goes first
    return {name: every[-rounds:] for name, every in outcomes.items()}


def median_cost(turns: list[Turn]) -> float:
    return median(turn.cost for turn in turns)


def round_ratios(turns: list[Turn], baseline: list[Turn]) -> list[float]:
    return [turn.cost / base.cost for turn, base in zip(turns, baseline, strict=True)]


def ratio_with_range(turns: list[Turn], baseline: list[Turn]) -> str:
    ratios = round_ratios(turns, baseline)
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


async def _take_turn(name: str, entrant: Callable[[], Awaitable[Outcome]]) -> Outcome:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return await entrant()
    except Exception as error:
        error.add_note(f"in a turn of: {name}")
        raise
