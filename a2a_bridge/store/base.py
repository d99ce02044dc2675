"""The interface that both back ends implement."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from a2a_bridge.protocol.errors import STORE_UNAVAILABLE, A2AError

if TYPE_CHECKING:
    from a2a_bridge.store.secret_check import SecretCheck

FORMAT = 1
TIMEOUT_SECONDS = 2  # This is for one operation, with its wait for a turn.
SAMPLED_RECORDS = 1000  # They tell the secret of a store that has no fingerprint.
ABSENT = b""  # This is the value of a record that does not exist.


class StoreUnusable(Exception):
    """The bridge cannot start on this store."""


class TaskUpdate(NamedTuple):
    """A task's state as a call saw it. Only one with an owner can add a task to the index."""

    scope: str  # This stands for the route and the tenant.
    task_id: str
    owner: str  # This is a keyed hash of the caller or, in the scopes of `Places`, of the instance.
    context_id: str
    state: str
    time: str  # It sorts as text.
    is_estimate: bool = False  # The agent gave no time, so `time` is when it was seen.


class TaskQuery(NamedTuple):
    """One owner's tasks. A blank filter lets all through."""

    owner: str
    context_id: str = ""
    state: str = ""
    since: str = ""


class IndexedTask(NamedTuple):
    """What the index holds of a task."""

    task_id: str
    owner: str
    context_id: str
    state: str


class ListPosition(NamedTuple):
    """A task's place in a list. Positions compare by time, then by id."""

    time: str
    task_id: str


class RecordKey(NamedTuple):
    """Where a record is kept."""

    bucket: str
    key: str


class Write(NamedTuple):
    record_key: RecordKey
    value: bytes  # ABSENT deletes the record.
    expected: bytes | None = None  # The record must hold this now. None accepts anything.
    lifetime: float | None = None  # It is in seconds, and None stands for `retention`.
    due_in: float | None = None  # It is in seconds. With inf it is never due, with None as before.


class BucketStats(NamedTuple):
    """A bucket's live records."""

    records: int
    expires_in: float  # The first of them expires in this many seconds.


class Store(ABC):
    """All that is stored expires: `retention` seconds after its last use, unless a write says so.

    Times are those of the store's own clock, so the clocks of replicas need not agree.
    """

    shared: bool  # Other processes write to it too.
    batch_seconds: float  # Updates may wait this long, to be recorded together.

    @abstractmethod
    async def open(self, secret: "SecretCheck | None" = None) -> None:
        """Nothing is read or written for a call until the secret has passed."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def upsert_tasks(self, updates: list[TaskUpdate]) -> None:
        """A task keeps its first owner, and its time never goes back.

        An estimated time counts only if the state has changed.
        """

    @abstractmethod
    async def page(
        self, query: TaskQuery, before: ListPosition | None, limit: int
    ) -> list[ListPosition]:
        """Returns the newest first."""

    @abstractmethod
    async def total(self, query: TaskQuery) -> int: ...

    @abstractmethod
    async def last_known(self, scope: str, task_id: str) -> IndexedTask | None: ...

    @abstractmethod
    async def owner_of_context(self, scope: str, context_id: str) -> str:
        """The owner of a task in it, or blank if it has none."""

    @abstractmethod
    async def scan(self, scope: str, cursor: int) -> tuple[list[IndexedTask], int]:
        """Some of a scope's tasks, and where to go on. The first cursor is 0, as is the last."""

    @abstractmethod
    async def forget(self, scope: str, task_id: str) -> None: ...

    @abstractmethod
    async def read(
        self, record_keys: Sequence[RecordKey], renewed: Collection[RecordKey] = ()
    ) -> list[bytes]:
        """Returns the values at one moment. Those in `renewed` last another `retention`."""

    @abstractmethod
    async def commit(self, writes: Sequence[Write]) -> bool:
        """Makes all the writes, or none if any record does not hold what its write expects."""

    @abstractmethod
    async def lease_due(self, bucket: str, limit: int, seconds: float) -> dict[str, bytes]:
        """Returns the records that are due, earliest first. Each is next due after `seconds`."""

    @abstractmethod
    async def with_due(self, buckets: list[str]) -> set[str]:
        """Returns those of the buckets in which a record may be due."""

    @abstractmethod
    async def bucket_stats(self, bucket: str) -> BucketStats: ...

    @abstractmethod
    async def buckets(self) -> set[str]:
        """Returns those that hold a live record."""


def check_format(found: int) -> None:
    if found > FORMAT:
        raise StoreUnusable(
            f"the store has format {found}, from a newer a2a-bridge; this one reads format {FORMAT}"
        )


def unavailable(cause: Exception | str) -> A2AError:
    error = STORE_UNAVAILABLE("This call needs the bridge's store, which is unavailable")
    return error.mark(cause=cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}")
