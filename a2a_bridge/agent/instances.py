"""The instances of one agent: which takes new work, and which has a task.

Each is an `Agent` of its own, so instances of different versions serve one route at once.
"""

import asyncio
from bisect import bisect
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from itertools import accumulate, count
from zlib import crc32

import structlog

from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.client import AgentClient
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.bindings import Binding
from a2a_bridge.protocol.cards import Card
from a2a_bridge.protocol.cards.intersection import intersection
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call, Json, Operation, Task
from a2a_bridge.store import Places

log = structlog.get_logger()

PROBE_SECONDS = 1
# Its multiples fall evenly between 0 and 1, so even a short run of calls follows the weights.
_GOLDEN_RATIO = 0.6180339887498949


def was_never_sent(error: A2AError) -> bool:
    return error.kind in errors.GATEWAY_ERRORS and error.had_no_effect and not error.from_agent


class Instances:
    """Stands in for an `Agent` where a route has several. Each call goes to one of `agents`."""

    def __init__(
        self, route: RouteConfig, places: Places, new_agent: Callable[[RouteConfig], Agent]
    ) -> None:
        self.places = places
        self.agents = {one.url: new_agent(route.for_instance(one)) for one in route.instances}
        self._route = route
        self._settings = {self.agents[one.url]: one for one in route.instances}
        self._weighted = [agent for agent, one in self._settings.items() if one.weight]
        self._unreachable: set[Agent] = set()
        self._probes: dict[Agent, asyncio.Task[None]] = {}
        self._turns = count()
        self._intersection: tuple[list[Card], Card] | None = None

    @property
    def main(self) -> AgentClient | None:
        """That of a weighted instance. The card names its tenant, so one with none comes first."""
        found = [agent.main for agent in self._weighted if agent.main]
        return min(found, key=lambda client: client.tenant, default=None)

    @property
    def schemes(self) -> dict[str, Json]:
        return {name: one for agent in self._settings for name, one in agent.schemes.items()}

    @property
    def card_changed_at(self) -> float:
        return max(agent.card_changed_at for agent in self._weighted)

    async def card(self, caller_call: Call) -> tuple[Card, bool]:
        """What all weighted instances promise. One that has never shown a card is left out."""
        asked = [one for one in self._weighted if one.main or one not in self._unreachable]
        answers = await asyncio.gather(
            *(self._card(one, caller_call) for one in asked or self._weighted)
        )
        failures = [answer for answer in answers if isinstance(answer, A2AError)]
        shown = [answer for answer in answers if not isinstance(answer, A2AError)]
        refusals = [error for error in failures if error.kind not in errors.GATEWAY_ERRORS]
        if refusals or not shown:
            raise (refusals or failures)[0]
        cards, is_private = [card for card, _ in shown], any(private for _, private in shown)
        if is_private:
            return intersection(cards), True
        if not self._intersection or self._intersection[0] != cards:
            self._intersection = cards, intersection(cards)
        return self._intersection[1], False

    async def extended_card(self, call: Call, chosen: AgentClient) -> Card:
        """Intersects the extended cards. An instance with none counts with its public card."""
        cards: list[Card] = []
        for agent in filter(self.is_reachable, self._weighted):
            if self._settings[agent].url != chosen.upstream:
                try:
                    client = await agent.client_for(None, call)
                    cards.append(await client.ask(call.subcall(Operation.EXTENDED_CARD, {})))
                except A2AError:
                    cards += [agent.main.card] if agent.main and agent.main.card else []
        return intersection([await chosen.ask(call), *cards])

    async def close(self) -> None:
        for probe in list(self._probes.values()):
            probe.cancel()
        await asyncio.gather(*(agent.close() for agent in self._settings))

    async def client_for(self, binding: Binding | None, caller_call: Call | None) -> AgentClient:
        """For a call that concerns no task. Others use `client_for_task`."""
        return await (await self.for_new_work()).client_for(binding, caller_call)

    async def for_new_work(self, key: str = "") -> Agent:
        """By weight. Calls with the same key go to the same instance, from any replica."""
        untried = [one for one in self._weighted if one not in self._unreachable]
        untried = untried or list(self._weighted)  # One may be back before its probe says so.
        point = crc32(key.encode()) / 2**32 if key else next(self._turns) * _GOLDEN_RATIO % 1
        while True:
            bounds = list(accumulate(self._settings[agent].weight for agent in untried))
            agent = untried.pop(bisect(bounds, point * bounds[-1]))
            try:
                await agent.client_for(None, None)
                return agent
            except A2AError as error:
                self._mark_unreachable(agent, error)
                if not untried:
                    raise

    async def failover_for(self, failed: Agent) -> Agent | None:
        """One that answers now, for a send that never left. It has no second retry."""
        for _ in self._weighted:
            with suppress(A2AError):
                agent = await self.for_new_work()
                if agent is not failed and not await self._check_and_mark(agent):
                    return agent
        return None

    def is_reachable(self, agent: Agent) -> bool:
        return agent not in self._unreachable

    def note_failure(self, agent: Agent, error: A2AError) -> None:
        """A caller can make an agent fail, so any other failure is only a reason to probe."""
        if was_never_sent(error):
            self._mark_unreachable(agent, error)
        elif error.kind in errors.GATEWAY_ERRORS:
            self._start_probe(agent)

    async def instance_for_task(self, task_id: str) -> Agent | None:
        """The one that the store names. A search can stand in for a store that is down."""
        with suppress(A2AError):
            return self.agents.get(await self.places.of_task(task_id))
        return None

    async def instance_for_context(self, context_id: str) -> Agent | None:
        return self.agents.get(await self.places.of_context(context_id))

    async def search(
        self, call: Call, task_id: str, among: list[Agent] | None = None
    ) -> Agent | None:
        """Asks each for the task, and stores the place. None only if all say that they lack it."""
        reads = {
            asyncio.create_task(self.read(agent, call, task_id)): agent
            for agent in (self._settings if among is None else among)
        }
        inconclusive: dict[Agent, A2AError] = {}
        try:
            while reads:
                for read in (await asyncio.wait(reads, return_when=asyncio.FIRST_COMPLETED))[0]:
                    agent, answer = reads.pop(read), read.result()
                    if not isinstance(answer, A2AError):
                        place = task_id, answer["contextId"], answer["status"]["state"]
                        await self.places.reassign(self._settings[agent].url, *place)
                        return agent
                    if answer.kind is not errors.TASK_NOT_FOUND:
                        inconclusive[agent] = answer
        finally:
            for read in reads:
                read.cancel()
        for error in inconclusive.values():
            if error.kind in errors.GATEWAY_ERRORS:
                raise error
        # An instance that refused the bridge's read may still accept the caller's own call.
        return next(iter(inconclusive), None)

    async def read(self, agent: Agent, call: Call, task_id: str) -> Task | A2AError:
        try:
            client = await agent.client_for(None, call)
            params = {"id": task_id, "historyLength": 0}
            task: Task = await client.ask(call.subcall(Operation.GET, params))
        except A2AError as error:
            self.note_failure(agent, error)
            return error
        return task

    async def _card(self, agent: Agent, caller_call: Call) -> tuple[Card, bool] | A2AError:
        if agent in self._unreachable and agent.main and agent.main.card:
            return agent.main.card, False  # Asking again could take until timeouts.connect.
        try:
            return await agent.card(caller_call)
        except A2AError as error:
            self.note_failure(agent, error)
            return error

    async def _check_and_mark(self, agent: Agent) -> A2AError | None:
        try:
            await agent.check_health()
        except A2AError as error:
            self._mark_unreachable(agent, error)
            return error
        if agent in self._unreachable:
            self._unreachable.discard(agent)
            log.info("an instance answers again", **self._labels(agent))
        return None

    def _mark_unreachable(self, agent: Agent, error: A2AError) -> None:
        if agent not in self._unreachable:
            self._unreachable.add(agent)
            reason = error.kind.name if error.from_agent else error.message
            log.warning("an instance is unreachable", error=reason, **self._labels(agent))
        self._start_probe(agent)

    def _start_probe(self, agent: Agent) -> None:
        if agent not in self._probes:
            self._probes[agent] = asyncio.create_task(self._probe(agent), context=Context())

    async def _probe(self, agent: Agent) -> None:
        while True:
            await self._check_and_mark(agent)
            await asyncio.sleep(PROBE_SECONDS)  # This also bounds how often callers set one off.
            if agent not in self._unreachable:
                del self._probes[agent]
                return

    def _labels(self, agent: Agent) -> dict[str, str]:
        return {"route": self._route.name, "instance": self._settings[agent].display_url}


async def client_for_task(agent: Agent | Instances, call: Call, task_id: str) -> AgentClient:
    """For a read of the bridge's own: the main interface of the instance that has the task."""
    if isinstance(agent, Agent):
        return await agent.client_for(None, None)
    found = await agent.instance_for_task(task_id) or await agent.search(call, task_id)
    if found is None:
        raise errors.TASK_NOT_FOUND("Task not found")
    if not agent.is_reachable(found):  # A list would wait out a timeout for each of its tasks.
        raise errors.AGENT_FAILED("The agent cannot be reached").mark(had_no_effect=True)
    return await found.client_for(None, None)
