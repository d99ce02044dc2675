"""The log's line for each call. Lines wait a moment, since many in a row cost far less."""

import asyncio
import time
from contextvars import Context
from datetime import UTC, datetime

import structlog

from a2a_bridge.server.stats import Labels

log = structlog.get_logger()

_WAIT_SECONDS = 0.05


class CallLog:
    def __init__(self, route: str) -> None:
        self._route = route
        self._waiting: list[tuple[float, Labels, float, dict[str, str]]] = []

    def add(self, labels: Labels, seconds: float, details: dict[str, str]) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_later(_WAIT_SECONDS, self.flush, context=Context())
        self._waiting.append((time.time(), labels, seconds, details))

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        write = log.info  # a lazy logger binds anew at each look-up
        for ended_at, labels, seconds, details in waiting:
            write(
                "call",
                route=self._route,
                operation=labels.operation,
                caller_version=labels.caller_version,
                agent_version=labels.agent_version,
                outcome=labels.outcome,
                ms=int(seconds * 1e5) / 100,
                **details,
                timestamp=datetime.fromtimestamp(ended_at, UTC),
            )
