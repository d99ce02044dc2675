"""Keeps track of whether each instance of a route's agent answers, and of what it speaks."""

import asyncio
import time
from contextvars import Context
from dataclasses import replace

from yarl import URL

from a2a_bridge.agent.agent import Agent
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.telemetry.evidence.model import AgentCheck
from a2a_bridge.telemetry.evidence.wording import printable

_ANSWER_SECONDS = 5
_CHECKS_AT_ONCE = 20


def shown_url(url: str) -> str:
    """A query or a user name may be a credential."""
    return str(URL(url).with_user(None).with_query(None)).rstrip("/")


def checkers_of(route: Route) -> list["AgentChecker"]:
    agent = route.agent
    agents = {route.settings.url: agent} if isinstance(agent, Agent) else agent.agents
    return [AgentChecker(url, one) for url, one in agents.items()]


def start_checks(checkers: list["AgentChecker"]) -> list[asyncio.Task[None]]:
    """Of many, only those whose latest check is oldest, since all at once would hold up calls."""
    stalest = sorted(checkers, key=lambda one: one.latest.checked_at)
    return [one.check() for one in stalest[: max(_CHECKS_AT_ONCE, len(stalest) // 10)]]


class AgentChecker:
    """Checks one instance."""

    def __init__(self, url: str, agent: Agent) -> None:
        self.latest = AgentCheck(shown_url(url))
        self.agent = agent
        self._checking: asyncio.Task[None] | None = None

    def is_older_than(self, seconds: float) -> bool:
        return abs(time.time() - self.latest.checked_at) > seconds

    def check(self) -> asyncio.Task[None]:
        """Starts a check, unless one is under way."""
        self._checking = self._checking or asyncio.create_task(self._ask(), context=Context())
        return self._checking

    def note_calls(self, *, was_answered: bool) -> None:
        """Calls show for free much of what a check would."""
        found = self._new_check("" if was_answered else self.latest.problem)
        if was_answered or found.speaks != self.latest.speaks:
            self.latest = found

    def close(self) -> None:
        if self._checking:
            self._checking.cancel()

    async def _ask(self) -> None:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                await self.agent.check_health()
            self.latest = self._new_check("")
        except A2AError as error:
            self.latest = self._new_check(error.kind.name if error.from_agent else error.message)
        except TimeoutError:
            self.latest = self._new_check(f"The agent did not answer within {_ANSWER_SECONDS} s")
        finally:
            self._checking = None

    def _new_check(self, problem: str) -> AgentCheck:
        check, main = AgentCheck(self.latest.url, time.time(), problem), self.agent.main
        if main is None:
            return check
        name = printable(main.card.fields["name"], 80) if main.card else ""
        return replace(check, name=name, speaks=self.agent.speaks(), is_confirmed=main.is_settled)
