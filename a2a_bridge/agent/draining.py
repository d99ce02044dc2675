"""Keeps the count of live tasks true for an instance that is being drained.

A task can end with no call to show it, and would then count as live until it expires. These reads
have no caller, so they help only where the agent answers the bridge by itself.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import count

from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.instances import Instances
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call, Operation
from a2a_bridge.store import Places, is_shortened
from a2a_bridge.store.places import LIVE, NOT_LIVE, UNPLACED

_LONGEST_PAUSE_SECONDS = 60
_ROUNDS_PER_SCAN = 10  # Another replica, or a long call, may still add tasks with no place.
_PAGE_SIZE = 100


async def track_live_tasks(instances: Instances, route: RouteConfig) -> None:
    """Runs until it is cancelled, or once on a route where nothing is being drained."""
    draining = [one.url for one in route.instances if not one.weight]
    rounds_to_scan = 0
    for rounds in count():
        with suppress(A2AError):  # The store is down, and the next round tries again.
            if rounds_to_scan <= 0:
                await instances.places.adopt_unplaced()
                rounds_to_scan = _ROUNDS_PER_SCAN
            await _place_unplaced(instances)
            if not draining:
                return
        for url in draining:
            with suppress(A2AError):
                await _refresh(instances, url)
        rounds_to_scan -= 1
        await asyncio.sleep(min(2 ** min(rounds, 10), _LONGEST_PAUSE_SECONDS))


async def _place_unplaced(instances: Instances) -> None:
    agents = list(instances.agents.values())
    async for task_id, _ in _live_tasks(instances.places, UNPLACED):
        try:
            found = await instances.search(await _own_call(agents[0]), task_id)
        except A2AError:
            return
        if found is None and all(map(_shows_all_tasks, agents)):
            instances.places.note_state(task_id, NOT_LIVE)
        elif found and not await instances.instance_for_task(task_id):
            return  # An instance refuses the bridge's own reads.


async def _refresh(instances: Instances, url: str) -> None:
    agent = instances.agents[url]
    async for task_id, state in _live_tasks(instances.places, url):
        answer = await instances.read(agent, await _own_call(agent), task_id)
        if not isinstance(answer, A2AError):
            if answer["status"]["state"] != state:
                instances.places.note_state(task_id, answer["status"]["state"])
        elif answer.kind is errors.TASK_NOT_FOUND and _shows_all_tasks(agent):
            instances.places.note_state(task_id, NOT_LIVE)
        elif answer.kind in errors.DENIALS.values() or not instances.is_reachable(agent):
            return


async def _live_tasks(places: Places, url: str) -> AsyncIterator[tuple[str, str]]:
    for state in LIVE:
        cursor = None
        while entries := await places.page(url, state, cursor, _PAGE_SIZE):
            cursor = entries[-1]
            for entry in entries:
                if not is_shortened(entry.task_id):
                    yield entry.task_id, state


async def _own_call(agent: Agent) -> Call:
    return Call(Operation.GET, {}, (await agent.client_for(None, None)).traits)


def _shows_all_tasks(agent: Agent) -> bool:
    """One that has tenants, or knows its callers, may only be hiding a task from the bridge."""
    return bool(agent.main and not agent.main.traits.has_tenants and not agent.schemes)
