"""New tasks on their way into SQLite, in plain files beside it."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

import orjson

from a2a_bridge.store.base import TaskUpdate


class Journal:
    """Like a commit in SQLite's WAL mode, an append outlives the process once the kernel has it.

    But it needs no lock and no other thread, so a call does not have to wait for the index.
    """

    def __init__(self, database: Path) -> None:
        self._prefix = f"{database}-tasks-"
        self._closed = list(database.parent.glob(f"{database.name}-tasks-*"))
        self._file: FileIO | None = None

    def left_over(self) -> Iterator[tuple[str, TaskUpdate]]:
        """What an earlier process did not get to write. A line that was cut short is skipped."""
        for path in self._closed:
            with suppress(FileNotFoundError), path.open("rb") as lines:
                for line in lines:
                    with suppress(ValueError, TypeError):
                        route, *fields = orjson.loads(line)
                        yield route, TaskUpdate(*fields)

    def append(self, route: str, updates: Iterable[TaskUpdate]) -> bool:
        """False if the disk did not take it."""
        lines = b""
        for update in updates:
            lines += b"\n" + orjson.dumps((route, *update))
        try:
            self._file = self._file or FileIO(self._prefix + secrets.token_hex(8), "a")
            return self._file.write(lines) == len(lines)
        except OSError:
            return False

    def before_write(self) -> None:
        """Later tasks go to a new file, unless a failed write has left one waiting already."""
        if not self._closed:
            self.close_file()

    def after_write(self, *, has_more: bool) -> None:
        """Removes the files whose tasks are all in the index now."""
        if not has_more:
            self.close_file()
        while self._closed:
            with suppress(OSError):
                self._closed.pop().unlink()

    def close_file(self) -> None:
        if file := self._file:
            self._file = None
            self._closed.append(Path(str(file.name)))
            with suppress(OSError):
                file.close()
