"""How the bridge asks an issuer: for the keys of callers' tokens, or for a token of its own."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from contextvars import Context
from typing import Any, NamedTuple, Protocol

from a2a_bridge.protocol.hub import Json


class IssuerFailed(Exception):
    """Its text is for the operator's log. It may name an address, and never holds a secret."""


class IssuerReply(NamedTuple):
    status: int
    content: Json  # It is empty unless the body is a JSON object.


class IssuerClient(Protocol):
    """Each method raises `IssuerFailed` if no answer comes."""

    async def get(self, url: str) -> IssuerReply: ...

    async def post(
        self, url: str, form: Mapping[str, str], headers: Mapping[str, str]
    ) -> IssuerReply: ...


class SharedFetch:
    """Runs one fetch at a time, for all the calls that need it. It outlives any that leave."""

    def __init__(self) -> None:
        self._task: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self._task is not None

    def start(self, fetch: Callable[[], Coroutine[Any, Any, None]]) -> None:
        if self._task is None:
            self._task = asyncio.create_task(fetch(), context=Context())
            self._task.add_done_callback(self._ended)

    async def wait(self) -> None:
        if self._task:
            await asyncio.shield(self._task)

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    def _ended(self, _: object) -> None:
        self._task = None


def without_query(url: str) -> str:
    """For the log, since a query may hold a key."""
    return url.partition("?")[0]
