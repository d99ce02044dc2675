"""When a task that its agent does not find may be taken off its owner's lists.

One URL can lead to several workers, of which only one has the task, and a pooled connection leads
to the same wrong one again. So it takes several misses, far apart, with no hit between them.
"""

MISSES = 3
SECONDS_APART = 120
_MAX_TASKS = 20_000  # Forgetting a count only keeps its task listed for longer.


class NotFoundCounter:
    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], tuple[int, float]] = {}

    def add(self, owner: str, task_id: str, now: float) -> bool:
        """Whether the task now counts as gone."""
        key = owner, task_id
        count, at = self._latest.pop(key, (1, now))
        if now - at >= SECONDS_APART:
            count, at = count + 1, now
        if count >= MISSES:
            return True
        if len(self._latest) >= _MAX_TASKS:
            del self._latest[next(iter(self._latest))]
        self._latest[key] = count, at
        return False

    def has(self, owner: str, task_id: str) -> bool:
        return (owner, task_id) in self._latest

    def clear(self, owner: str, task_id: str) -> None:
        self._latest.pop((owner, task_id), None)
