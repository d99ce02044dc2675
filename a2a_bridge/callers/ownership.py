"""A task or context belongs to the caller whose send made it, and does not exist for anyone else.

This checks owners, and reserves the ids that a caller chooses. `store.RouteIndex` writes the owner
of an id that the agent makes, before a caller hears of it.
"""

from contextlib import suppress
from uuid import UUID

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.guarantees.reads import get_task
from a2a_bridge.protocol import errors, ids
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call
from a2a_bridge.store import RouteIndex


def not_found() -> A2AError:
    """It names no id and no cause, so that it is the same for one that was never used."""
    return errors.TASK_NOT_FOUND("Task not found")


class Ownership:
    """A method raises if it needs the store and that is down. It never guesses an owner."""

    def __init__(self, index: RouteIndex) -> None:
        self._index = index

    def check_writable(self) -> None:
        """The agent should not make a task that could not be given its owner."""
        self._index.check_writable()

    async def owns_task(self, call: Call, task_id: str, usual_tenant: str) -> bool:
        """A caller that names no tenant is served under the one in the agent's card."""
        is_usual = usual_tenant and call.tenant in ("", usual_tenant)
        for tenant in dict.fromkeys((call.tenant, "", usual_tenant)) if is_usual else [call.tenant]:
            if owner := await self._index.owner_of("task", tenant, task_id):
                return owner == self._index.hashed_keys(tenant, call.identity).owner
            owns_reservation = await self._index.owns_reservation(
                "task", tenant, call.identity, task_id
            )
            if owns_reservation is not None:
                return owns_reservation
        return False

    async def claim_context(self, call: Call, context_id: str) -> bool:
        """Whether it is the caller's. One that has no owner becomes theirs (spec 1.0 §3.4.1)."""
        is_own = await self._owns_context(call, context_id)
        if is_own is not None:
            return is_own
        # An agent that parses the id would take another spelling for the same context.
        for spelling in dict.fromkeys((_canonical(context_id), context_id)):
            is_own = None if spelling == context_id else await self._owns_context(call, spelling)
            if is_own is None:
                is_own = await self._index.reserve("context", call.identity, spelling)
            if not is_own:
                return False
        return True

    async def claim_task(self, call: Call, agent: AgentClient, task_id: str) -> bool:
        """For a new task's id that the caller has chosen, on an agent that lets callers choose."""
        is_taken = (
            ids.is_invented(task_id)
            or await self._index.owner_of("task", "", task_id)
            or await self._index.owns_reservation("task", "", call.identity, task_id) is False
        )
        if is_taken:
            return False
        with suppress(A2AError):  # A task that the agent has, and the store does not, is nobody's.
            await get_task(call, agent, task_id)
            return bool(await self._index.owns_reservation("task", "", call.identity, task_id))
        return await self._index.reserve("task", call.identity, task_id)

    async def _owns_context(self, call: Call, context_id: str) -> bool | None:
        """None if nobody does. Most agents ignore tenants, so it has one owner in them all."""
        index, is_own = self._index, None
        for tenant in dict.fromkeys((call.tenant, "")):
            if owner := await index.owner_of("context", tenant, context_id):
                is_own = owner == index.hashed_keys(tenant, call.identity).owner
                # The agent, or a time without ownership, may have put several callers in it.
                if is_own or await index.newest_in_context(tenant, call.identity, context_id):
                    return True
        owns_reservation = await index.owns_reservation("context", "", call.identity, context_id)
        return is_own if owns_reservation is None else owns_reservation


def _canonical(context_id: str) -> str:
    with suppress(ValueError):
        return str(UUID(context_id.strip()))
    return context_id.strip().lower() or context_id
