"""Gathers each route's evidence in the background, and writes it to the store."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from traceback import format_exception

import structlog

from a2a_bridge.app.agent_checks import AgentChecker, checkers_of, start_checks
from a2a_bridge.pipeline.needs import need_of, note_open_call
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.telemetry.evidence.health import HEARTBEAT_SECONDS
from a2a_bridge.telemetry.evidence.model import AgentCheck, Evidence
from a2a_bridge.telemetry.evidence.stored import EvidenceWriter, StoredEvidence
from a2a_bridge.telemetry.evidence.verdict import LiveDependencies, Verdict, judge
from a2a_bridge.telemetry.records import Recorder

log = structlog.get_logger()

# The pause between rounds grows with their work, which keeps that to a small share of a core.
_LEAST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.4, 10
_PAUSE_PER_WRITE, _PAUSE_PER_ROW, _PAUSE_PER_CALL = 0.1, 0.003, 0.0002
_PAUSE_AFTER_FAILURE = 2
_WRITES_AT_ONCE = 4  # Calls share the store's connections.
_LAST_WRITE_SECONDS = 10  # This is for very many routes. A store that is down ends it sooner.
# An idle agent is checked seldom, so that it can scale to zero, unless its verdict needs more.
_USUAL_CHECK_SECONDS, _FREQUENT_CHECK_SECONDS = 600, 30
_FRESH_SECONDS = 1
_READINESS_SECONDS = 0.7  # Kubernetes gives a probe one second.


class EvidenceKeeper:
    def __init__(self, stored: StoredEvidence, recorder: Recorder) -> None:
        self._stored = stored
        self._recorder = recorder
        self._extra_round: asyncio.Task[float] | None = None
        self._by_route: dict[str, _RouteEvidence] = {}
        self._writing = asyncio.Lock()
        self.is_failing = False  # The store has refused the latest write.
        self._rounds = asyncio.create_task(self._keep_writing())

    async def close(self) -> None:
        for task in filter(None, (self._rounds, self._extra_round)):
            task.cancel()
        self.set_routes([], [])
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WRITE_SECONDS):
                await self.write()

    def set_routes(self, configured: list[Route], retiring: list[Route]) -> None:
        """Takes the routes of the latest config, and those that only finish their calls."""
        latest = {route.name: route for route in configured}
        running: dict[str, list[Route]] = {name: [] for name in self._by_route}
        for route in (*configured, *retiring):
            running.setdefault(route.name, []).append(route)
        for name, routes in running.items():
            if name not in self._by_route:
                self._by_route[name] = _RouteEvidence(routes[0], EvidenceWriter(self._stored, name))
            self._by_route[name].set_routes(latest.get(name), routes)

    async def check_agents(self, names: Collection[str], seconds: float) -> list[AgentCheck]:
        """Checks these routes' agents now. One that takes longer counts as it was last found."""
        checkers = [one for name in names for one in self._by_route[name].checkers]
        if checks := start_checks([one for one in checkers if one.is_older_than(_FRESH_SECONDS)]):
            await asyncio.wait(checks, timeout=seconds)
        return [one.latest for one in checkers]

    async def is_agent_up(self, name: str) -> bool:
        """Whether some instance of the route's agent answers now."""
        checks = await self.check_agents([name], _READINESS_SECONDS)
        return any(one.checked_at and not one.problem for one in checks)

    def unwritten(self, name: str) -> Evidence:
        route = self._by_route.get(name)
        return route.writer.unwritten(time.time()) if route else Evidence()

    def write_soon(self) -> asyncio.Task[float]:
        """For those who may stop waiting. They share a round that has not begun."""
        self._extra_round = self._extra_round or asyncio.create_task(self.write())
        return self._extra_round

    async def write(self) -> float:
        """Stores all that is new. Returns how long to sleep, in proportion to the work done."""
        async with self._writing:
            if self._extra_round is asyncio.current_task():
                self._extra_round = None
            self._recorder.flush()
            routes = list(self._by_route.values())
            work = sum(route.gather(time.time()) for route in routes)
            start_checks([one for route in routes for one in route.due_checkers()])
            due = [route for route in routes if route.is_due]
            workers = (self._write_each(due) for _ in range(min(len(due), _WRITES_AT_ONCE)))
            return work + sum(await asyncio.gather(*workers))

    async def _keep_writing(self) -> None:
        while True:
            try:
                pause = await self.write()
            except Exception as error:
                trace = "".join(format_exception(error))  # It shows no local variables.
                log.error("keeping the evidence failed unexpectedly", exception=trace)
                pause = _MAX_PAUSE_SECONDS
            await asyncio.sleep(min(_LEAST_PAUSE_SECONDS + pause, _MAX_PAUSE_SECONDS))

    async def _write_each(self, due: list["_RouteEvidence"]) -> float:
        work = 0.0
        try:
            while due:
                work += await (route := due.pop()).write()
                if route.has_ended:
                    await route.writer.sign_off()
                if route.has_ended:  # A reload may have brought the route back meanwhile.
                    del self._by_route[route.name]
                self.is_failing = False
        except A2AError as error:
            if not self.is_failing:
                log.warning("evidence waits in memory until the store answers", cause=error.cause)
            self.is_failing = True
            due.clear()
            return _PAUSE_AFTER_FAILURE
        return work


class _RouteEvidence:
    """One route name, across reloads."""

    def __init__(self, route: Route, writer: EvidenceWriter) -> None:
        self.name = route.name
        self.writer = writer
        self.routes: list[Route] = []
        self.checkers: list[AgentChecker] = []
        self.is_due = True
        self.has_ended = False  # No route had its name when it was last gathered.
        self._configured: Route | None = None
        self._tally = route.stats.tally
        self._open_calls: set[float] = set()  # Start times, so that no `Exchange` is kept alive.
        self._checks: list[AgentCheck] = []  # These are as they were last gathered.
        self._check_seconds = _FREQUENT_CHECK_SECONDS
        self._configured_at = self._written_at = 0.0

    def set_routes(self, configured: Route | None, routes: list[Route]) -> None:
        if configured is not self._configured:
            for checker in self.checkers:
                checker.close()
            self.checkers = checkers_of(configured) if configured else []
            self._configured, self._configured_at = configured, time.time()
        self.routes = routes
        self.has_ended &= not routes

    def gather(self, now: float) -> float:
        """Moves what is new into the writer. Returns how long to sleep for that much work."""
        calls, self.has_ended = self._count_open_calls(), not self.routes
        pending = self.writer.pending
        if news := self._tally.take():
            for checker in self.checkers:
                checker.note_calls(was_answered=len(self.checkers) == 1 and _is_answering(news))
            pending.add(news, now)
        self.is_due |= (
            bool(news) or self.has_ended or abs(now - self._written_at) > HEARTBEAT_SECONDS
        )
        self._gather_checks(now)
        if any(one.checked_at and not one.problem for one in self._checks):
            pending.extend_coverage(now, now)
        return calls * _PAUSE_PER_CALL

    async def write(self) -> float:
        now = time.time()
        self.writer.pending.add_checks([replace(one) for one in self._checks], now)
        whole = await self.writer.write(len(self._open_calls), now)
        self._written_at, self.is_due = now, False
        self._tally.speaks = whole.speaks()
        is_settled = all(one.checked_at and not one.problem for one in self._checks)
        is_settled &= judge(whole, LiveDependencies(), now).verdict is not Verdict.NOT_NEEDED
        is_settled &= all(one.checked_at > whole.server_error_at for one in self._checks)
        self._check_seconds = _USUAL_CHECK_SECONDS if is_settled else _FREQUENT_CHECK_SECONDS
        rows = len(whole.clients) + len(whole.failures) + len(whole.periods)
        return _PAUSE_PER_WRITE + rows * _PAUSE_PER_ROW

    def due_checkers(self) -> list[AgentChecker]:
        if abs(time.time() - self._configured_at) < _FREQUENT_CHECK_SECONDS:
            return []  # At the start, calls are likely to show the agent before a check would.
        return [one for one in self.checkers if one.is_older_than(self._check_seconds)]

    def _count_open_calls(self) -> int:
        calls = [one for route in self.routes for one in route.exchanges]
        if calls or self._open_calls:
            needy = {one.started_at: one for one in calls if need_of(one)}
            for started_at in needy.keys() - self._open_calls:
                note_open_call(needy[started_at])
            self.is_due |= len(needy) != len(self._open_calls)
            self._open_calls = set(needy)
        return len(calls)

    def _gather_checks(self, now: float) -> None:
        checks = [one.latest for one in self.checkers]
        if checks != self._checks:
            self.is_due |= list(map(_without_time, checks)) != list(
                map(_without_time, self._checks)
            )
            self._checks = checks
            self.writer.pending.add_checks([replace(one) for one in checks], now)


def _is_answering(news: Evidence) -> bool:
    return news.answered_at > news.server_error_at


def _without_time(check: AgentCheck) -> AgentCheck:
    """A check that finds all as it was can wait for the next heartbeat."""
    return replace(check, checked_at=bool(check.checked_at))
