"""The reads of a task that is being followed: when they are made, and who shares them.

A poll has no task of its own and no queue. Whoever waits longest makes the next read, and all who
were waiting get it. One who stalls just misses reads, and its follower catches up at the next.
"""

import asyncio
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Self

from a2a_bridge.config import RouteConfig
from a2a_bridge.guarantees.follower import TaskSnapshot
from a2a_bridge.guarantees.reads import FIRST_PAUSE, LONGEST_PAUSE, TaskReader
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import INTERRUPTED, TERMINAL, Call, Operation

# Any other header may be a credential, whatever the card says.
_NON_CREDENTIAL_HEADERS = {"accept", "content-type", "idempotency-key", "traceparent", "tracestate"}
_BACKOFF_AFTER_SECONDS = 3


@dataclass(frozen=True)
class Credentials:
    """All that an agent could tell two callers apart by."""

    identity: str
    tenant: str
    query: str
    headers: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, call: Call) -> Self:
        """They include the session that the agent gave in reply to this call."""
        sent = call.subcall(Operation.GET, {}).headers.items()
        shown = (header for header in sent if header[0].lower() not in _NON_CREDENTIAL_HEADERS)
        headers = sorted(shown, key=lambda header: header[0].lower())
        return cls(call.identity, call.tenant, call.query, tuple(headers))


def poll_interval(quiet_seconds: float, state: str) -> float:
    """An agent at work gets a while to write its next chunk. After that, each pause doubles."""
    if state in INTERRUPTED:
        return _doubling(quiet_seconds)
    if quiet_seconds < 1:
        return FIRST_PAUSE
    return max(2 * FIRST_PAUSE, _doubling(quiet_seconds - _BACKOFF_AFTER_SECONDS))


def _doubling(seconds_so_far: float) -> float:
    return min(max(seconds_so_far, FIRST_PAUSE), LONGEST_PAUSE)


class Poll:
    def __init__(self, route: RouteConfig) -> None:
        self.users = 0
        self._timeouts = route.timeouts
        self._clock = asyncio.get_running_loop().time
        self._turn = asyncio.Lock()
        self._waiting = 0
        self._started = 0  # Reads are numbered as they start.
        self._latest: tuple[int, TaskSnapshot | A2AError] | None = None
        self._content_digest = ""
        self._read_at = self._changed_at = self._joined_at = self._clock()
        self._failing_since: float | None = None
        self._state = ""
        self._pause = FIRST_PAUSE
        self._hurried = asyncio.Event()

    async def next(self, reader: TaskReader) -> TaskSnapshot:
        """A read that starts after this call, so that nobody sees the task go backwards."""
        asked = self._started
        self._waiting += 1
        try:
            async with self._turn:
                if not self._latest or (self._latest[0] <= asked and not self._has_ended()):
                    self._latest = None
                    outcome = await self._outcome(reader)
                    self._latest = self._started, outcome
                if isinstance(self._latest[1], A2AError):
                    raise self._latest[1]
                return self._latest[1]
        finally:
            self._waiting -= 1
            # The last read is kept for one who has stalled, since the agent may forget the task.
            if not (self._waiting or self._has_ended()):
                self._latest = None

    def join(self, first: TaskSnapshot) -> None:
        self.users += 1
        self._joined_at = self._clock()
        self._note(first)

    def poll_soon(self, state: str = "") -> None:
        self._changed_at, self._state, self._pause = self._clock(), state, FIRST_PAUSE
        self._hurried.set()

    def _note(self, read: TaskSnapshot) -> None:
        """Reads are quick again after any that shows a change, whoever made it."""
        if read.content_digest != self._content_digest:
            self._content_digest = read.content_digest
            self.poll_soon(read.state)

    def _has_ended(self) -> bool:
        outcome = self._latest and self._latest[1]
        return isinstance(outcome, TaskSnapshot) and outcome.state in TERMINAL

    async def _outcome(self, reader: TaskReader) -> TaskSnapshot | A2AError:
        try:
            return await self._read(reader)
        except A2AError as error:
            return error.with_traceback(None)

    async def _read(self, reader: TaskReader) -> TaskSnapshot:
        while True:
            await self._until_due()
            self._started += 1
            began = self._clock()
            task = await reader.poll()
            self._read_at = self._clock()
            if task is None:
                self._back_off(reader.failure)
                continue
            self._failing_since = None
            self._note(read := TaskSnapshot(task))
            quiet, took = self._clock() - self._changed_at, self._clock() - began
            # A large task, or an agent under strain, is left alone for as long as a read takes.
            self._pause = max(poll_interval(quiet, self._state), min(took, LONGEST_PAUSE))
            if min(quiet, began - self._joined_at) > (seconds := self._timeouts.stream_idle):
                limit = f"timeouts.stream_idle ({seconds:g} s)"
                raise errors.AGENT_TIMEOUT(f"The task has not changed within {limit}")
            return read

    async def _until_due(self) -> None:
        while (seconds := self._read_at + self._pause - self._clock()) > 0:
            self._hurried.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._hurried.wait()

    def _back_off(self, failure: A2AError | None) -> None:
        """Rides out a time in which the agent is down or busy."""
        if self._failing_since is None:
            self._failing_since = self._read_at
        elif failure and self._read_at - self._failing_since > self._timeouts.request:
            raise failure
        self._pause = max(self._pause, _doubling(self._read_at - self._failing_since))


class Polls:
    """One route's, by task and then by credentials."""

    def __init__(self, route: RouteConfig) -> None:
        self._route = route
        self._polls: dict[str, dict[Hashable, Poll]] = {}

    @contextmanager
    def sharing(self, reader: TaskReader, first: TaskSnapshot) -> Iterator[Poll]:
        """`first` is the read that the caller has from its own `reader`, or from its send."""
        task_id, key = first.task["id"], (reader.agent.endpoint, Credentials.of(reader.call))
        polls = self._polls.setdefault(task_id, {})
        poll = polls[key] = polls.get(key) or Poll(self._route)
        reader.context_id = first.task["contextId"]
        poll.join(first)
        del first  # It may be large, and a poll may be long.
        try:
            yield poll
        finally:
            poll.users -= 1
            if not poll.users:
                del polls[key]
            if not polls:
                del self._polls[task_id]

    def poll_soon(self, task_id: str) -> None:
        """For a task that is about to move, because it is sent a message or is canceled."""
        for poll in self._polls.get(task_id, {}).values():
            poll.poll_soon()
