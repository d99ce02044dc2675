"""Answers the admin listener's questions about a running bridge."""

import asyncio
from collections.abc import Callable, Collection

from a2a_bridge.app.evidence import EvidenceKeeper
from a2a_bridge.app.reports import read_reports, report_without_store
from a2a_bridge.config import Config
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store import Storage
from a2a_bridge.telemetry.evidence.report import RouteReport
from a2a_bridge.telemetry.evidence.verdict import Verdict

_NO_STORE = "The store cannot be read, so this is only what this process has seen of late."
_NO_WRITES = "The store takes no writes, so it may lack the latest calls."


class RunningMonitor:
    def __init__(
        self, config: Callable[[], Config], storage: Storage, keeper: EvidenceKeeper
    ) -> None:
        self._config = config
        self._storage = storage
        self._keeper = keeper

    def route_names(self) -> list[str]:
        return [route.name for route in self._config().routes]

    async def refresh(self, names: Collection[str], seconds: float) -> None:
        await self._keeper.check_agents(names, seconds / 2)
        await asyncio.wait([self._keeper.write_soon()], timeout=seconds / 2)

    async def reports(
        self, names: Collection[str], *, counts_tasks: bool = False
    ) -> list[RouteReport]:
        config = self._config()
        routes = [route for route in config.routes if route.name in names]
        try:
            reports = await read_reports(config, routes, self._storage, counts_tasks=counts_tasks)
        except A2AError:
            return [
                report_without_store(config, one, self._keeper.unwritten(one.name), _NO_STORE)
                for one in routes
            ]
        for report in reports:
            if self._keeper.is_failing and report.verdict is Verdict.NOT_NEEDED:
                report.verdict, report.reason = Verdict.UNKNOWN, _NO_WRITES
        return reports
