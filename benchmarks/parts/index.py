"""The time to read a page and its total, with a thousand indexed tasks and with a million."""

import hashlib
import time
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from a2a_bridge.protocol.fields import sortable
from a2a_bridge.store.base import ListPosition, Store, TaskQuery, TaskUpdate
from a2a_bridge.store.redis import RedisStore
from a2a_bridge.store.sqlite import SqliteStore
from benchmarks.peers.checks import expect
from benchmarks.processes import scratch
from benchmarks.proxies import launch
from benchmarks.report import Report, duration
from benchmarks.rounds import median_cost, ratio_with_range, take_turns
from benchmarks.workloads import Turn

_FEW = 1000
_PAGE_SIZE = 50
_BATCH_SIZE = 1000
_ROUNDS = 51
_RETENTION_SECONDS = 86_400

# Tasks are numbered from the oldest. One in ten has failed, and each context has ten.
_FAILED_EVERY = _CONTEXT_SIZE = 10
_FAILED, _COMPLETED = "TASK_STATE_FAILED", "TASK_STATE_COMPLETED"
_SCOPE, _OWNER = "s" * 32, "o" * 32
_START = datetime(2025, 1, 1, tzinfo=UTC)

Timings = dict[str, dict[str, list[Turn]]]  # by query, then by the store's size


class Case(NamedTuple):
    query: TaskQuery
    matches: range  # the numbers of the tasks that it finds
    before: int | None = None


async def run(options: Namespace) -> Report:
    many, rounds, report = max(options.tasks, _FEW), options.rounds or _ROUNDS, Report()
    with scratch() as folder:
        files = [SqliteStore(folder / name, _RETENTION_SECONDS) for name in ("few", "many")]
        report.raw["SQLite"] = await _compare(*files, many, rounds)
    with launch.redis() as redis:
        databases = [RedisStore(launch.redis_url(redis, n), _RETENTION_SECONDS) for n in (0, 1)]
        report.raw["Redis"] = await _compare(*databases, many, rounds)
    for back_end, timings in report.raw.items():
        report.add_table(
            f"{back_end}: a page of {_PAGE_SIZE} and its total",
            ["Query", f"{_FEW:,} tasks", f"{many:,} tasks", "Ratio"],
            [_row(name, **turns) for name, turns in timings.items()],
        )
    return report


def _cases(tasks: int) -> dict[str, Case]:
    every, middle = range(tasks), tasks // 2 // _CONTEXT_SIZE * _CONTEXT_SIZE
    context, since = _task(middle).context_id, _task(middle).time
    return {
        "unfiltered": Case(TaskQuery(_OWNER), every),
        "by state": Case(TaskQuery(_OWNER, state=_FAILED), every[::_FAILED_EVERY]),
        "by context": Case(TaskQuery(_OWNER, context), every[middle : middle + _CONTEXT_SIZE]),
        "nine tenths down the order": Case(TaskQuery(_OWNER), every, before=tasks // 10),
        "by time, the newer half": Case(TaskQuery(_OWNER, since=since), every[middle:]),
    }


async def _compare(small: Store, large: Store, many: int, rounds: int) -> Timings:
    timings = {}
    async with _filled(small, _FEW), _filled(large, many):
        for name, case in _cases(_FEW).items():
            entrants = {
                "few": partial(_read, small, case),
                "many": partial(_read, large, _cases(many)[name]),
            }
            timings[name] = await take_turns(entrants, rounds)
    return timings


@asynccontextmanager
async def _filled(store: Store, tasks: int) -> AsyncIterator[None]:
    await store.open()
    try:
        for start in range(0, tasks, _BATCH_SIZE):
            await store.upsert_tasks(
                [_task(n) for n in range(start, min(start + _BATCH_SIZE, tasks))]
            )
        yield
    finally:
        await store.close()


async def _read(store: Store, case: Case) -> Turn:
    cursor = None if case.before is None else _entry(case.before)
    start = time.perf_counter()
    page = await store.page(case.query, cursor, _PAGE_SIZE)
    total = await store.total(case.query)
    seconds = time.perf_counter() - start
    newest_first = case.matches[: case.before][::-1]
    expect([page, total], [[_entry(n) for n in newest_first[:_PAGE_SIZE]], len(case.matches)])
    return Turn(1, seconds)


def _task(number: int) -> TaskUpdate:
    task_id, context_id = _scattered(f"t{number}"), _scattered(f"c{number // _CONTEXT_SIZE}")
    state = _COMPLETED if number % _FAILED_EVERY else _FAILED
    moment = sortable(f"{_START + timedelta(seconds=number):%Y-%m-%dT%H:%M:%SZ}")
    return TaskUpdate(_SCOPE, task_id, _OWNER, context_id, state, moment)


def _entry(number: int) -> ListPosition:
    task = _task(number)
    return ListPosition(task.time, task.task_id)


def _scattered(name: str) -> str:
    """As long and as disordered as a UUID, but the same each time."""
    return hashlib.blake2b(name.encode(), digest_size=18).hexdigest()


def _row(name: str, few: list[Turn], many: list[Turn]) -> list[str]:
    times = [duration(median_cost(turns)) for turns in (few, many)]
    return [name, *times, ratio_with_range(many, few)]
