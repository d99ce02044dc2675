"""Turns what an agent posts to a relay URL into a delivery in the caller's version."""

import asyncio
from collections import Counter
from contextlib import suppress
from hashlib import sha256
from traceback import format_exception

import structlog

from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.buffers import BUFFERS
from a2a_bridge.agent.instances import Instances, client_for_task
from a2a_bridge.protocol import errors, ids, jsontext, registry, tasks
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.fields import PARKING_KEY
from a2a_bridge.protocol.hub import ARTIFACT_UPDATE, TASK, TERMINAL, Call, Event, Operation, Task
from a2a_bridge.protocol.losses import count_loss
from a2a_bridge.protocol.notifications import read_notification
from a2a_bridge.webhooks import progress
from a2a_bridge.webhooks.matching import Post, registrations_for
from a2a_bridge.webhooks.registrations import (
    TRUNCATED,
    LastDelivery,
    Registration,
    Registrations,
    capped,
)
from a2a_bridge.webhooks.sender import WebhookSender
from a2a_bridge.webhooks.urls import conceal, is_token

log = structlog.get_logger()

_FETCH_SECONDS = 1.5
_MAX_QUEUED = 100

# What the agent is to be told. It is cancelled when the agent no longer waits.
Answer = asyncio.Future[A2AError | None]


class Relay:
    def __init__(
        self,
        route: str,
        agent: Agent | Instances,
        registrations: Registrations,
        sender: WebhookSender,
        outcomes: Counter[str],
    ) -> None:
        self.deliveries: set[asyncio.Task[None]] = set()
        self._route = route
        self._agent = agent
        self.registrations = registrations
        self._sender = sender
        self._outcomes = outcomes
        self._queues: dict[tuple[str, str], list[Answer]] = {}  # by relay URL and task

    def accept(self, relay: str, token: str, body: bytes) -> Answer:
        """Starts a delivery, which goes on when the agent no longer waits for the answer."""
        answer: Answer = asyncio.get_running_loop().create_future()
        delivery = asyncio.create_task(self._answer(relay, token, body, answer))
        BUFFERS.hand_over(delivery)
        self.deliveries.add(delivery)
        delivery.add_done_callback(self.deliveries.discard)
        return answer

    async def _answer(self, relay: str, token: str, body: bytes, answer: Answer) -> None:
        try:
            await self._deliver_in_order(await self._read(relay, token, body), answer)
            _set_answer(answer, None)
        except A2AError as error:
            _set_answer(answer, error)
        except Exception as error:
            trace = "".join(format_exception(error))  # with no local variables
            log.error("a delivery failed unexpectedly", route=self._route, exception=trace)
            _set_answer(answer, errors.INTERNAL_ERROR("The bridge failed unexpectedly"))
        finally:
            answer.cancel()

    async def _read(self, relay: str, token: str, body: bytes) -> Post:
        token = token if is_token(token) else ""
        own = await self.registrations.by_token(token or relay)
        if own and relay in (own.relay, own.token):
            token, task_id = own.token, own.task_id
        elif not token and await self.registrations.knows(relay):
            task_id = ""
        else:
            raise unknown_webhook(self._route, self._outcomes)
        return Post(relay, token, sha256(body).hexdigest(), read_notification(body, task_id))

    async def _deliver_in_order(self, post: Post, answer: Answer) -> None:
        """A webhook gets a task's notifications one at a time, from all replicas together."""
        name = post.relay, post.event.task_id
        queue = self._queues.setdefault(name, [])
        if len(queue) >= _MAX_QUEUED:
            raise errors.OVERLOADED(f"{_MAX_QUEUED} notifications already wait for this webhook")
        queue.append(answer)

        def answer_waiting_posts() -> None:
            """The agent may not name the task until its posts are answered."""
            for waiting in queue:
                _set_answer(waiting, None)

        try:
            async with self.registrations.locks.holding("delivery", *name):
                found = await registrations_for(self.registrations, post, answer_waiting_posts)
                if not found:
                    raise unknown_webhook(self._route, self._outcomes)
                turn = 0
                if len(found) > 1:
                    turn = await self.registrations.next_copy_index(*name, post.digest, len(found))
                await self._deliver(found[turn], post, answer)
        finally:
            queue.remove(answer)
            if not queue:
                del self._queues[name]

    async def _deliver(self, registration: Registration, post: Post, answer: Answer) -> None:
        dialect = registry.DIALECTS[registration.dialect]
        stored = await self.registrations.last_delivery(registration)
        last = stored.copy()
        event = await self._next_event(registration, post, last)
        if last != stored:
            await self.registrations.keep_delivery(registration, last)
        outcome = "late"
        if event:
            # Writing respells a value in place, and `last` may share parts with it.
            event.value = jsontext.loads(jsontext.dumps(event.value))
            if event.kind == TASK:
                event.value["id"] = registration.alias or event.value["id"]
            written = dialect.write_event(event)
            outcome = await self._sender.deliver(
                registration.config, conceal(jsontext.dumps(written)), dialect.webhook_content_type
            )
        self._outcomes[outcome] += 1
        log.info("webhook", route=self._route, version=dialect.version, outcome=outcome)
        has_failed = outcome not in ("delivered", "late")
        if event and (has_failed or answer.cancelled()):
            await self.registrations.keep_delivery(registration, last | {"unheard": post.digest})
        if has_failed:
            raise errors.AGENT_FAILED(f"The webhook was not reached: {outcome}")

    async def _next_event(
        self, registration: Registration, post: Post, last: LastDelivery
    ) -> Event | None:
        """None for a post that is late and adds nothing. Brings `last` up to date."""
        event, is_again = post.event, last.pop("unheard", "") == post.digest
        wants_task = registry.DIALECTS[registration.dialect].traits.notifies_whole_tasks
        if not registration.task_id:
            return Event(TASK, tasks.from_message(event.value)) if wants_task else event
        kept = await self.registrations.kept_task(registration)
        is_late = kept is not None and progress.is_late(event, kept)
        if kept and is_again and not _is_truncated(kept):
            task = kept  # folding it again would double a chunk
        else:
            task = _folded(kept, event, registration.task_id)
            if is_late and task == kept:
                return None
            await self.registrations.keep_task(registration, task)
        if not (wants_task or is_late or event.kind == TASK):
            return event
        fetched = None if event.kind == TASK else await self._fetch(registration)
        if fetched:
            task = _with_notified(fetched, task, event)
        seen = last.get("task")
        if seen and (not fetched or progress.is_behind(task["status"], seen["status"])):
            task = progress.caught_up(task, seen)
        if fetched:
            last["task"] = capped(task)
        if _is_truncated(task):
            count_loss("webhook.task")
        return Event(TASK, task)

    async def _fetch(self, registration: Registration) -> Task | None:
        params = {"id": registration.task_id}
        with suppress(A2AError, TimeoutError):
            async with asyncio.timeout(_FETCH_SECONDS):
                client = await self._agent.client_for(None, None)
                call = Call(Operation.GET, params, client.traits, tenant=registration.tenant)
                client = await client_for_task(self._agent, call, registration.task_id)
                task: Task = await client.ask(call)
                return task
        return None


def unknown_webhook(route: str, outcomes: Counter[str]) -> A2AError:
    """An unknown URL and another task's notification get the same answer."""
    outcomes["unknown"] += 1
    log.warning("webhook", route=route, outcome="unknown")
    return errors.NO_SUCH_PATH("There is no such webhook for this task")


def _set_answer(answer: Answer, failure: A2AError | None) -> None:
    if not answer.done():
        answer.set_result(failure)


def _folded(kept: Task | None, event: Event, task_id: str) -> Task:
    is_whole = event.kind == TASK
    if kept and not (is_whole and _is_truncated(kept) and not progress.is_late(event, kept)):
        return progress.fold(kept, event)
    task = tasks.blank(task_id, event.value.get("contextId") or ids.context_of(task_id))
    tasks.apply(task, event)
    return task


def _with_notified(fetched: Task, folded: Task, event: Event) -> Task:
    """An agent may notify before it has saved, and may save nothing once the task has ended."""
    has_ended = fetched["status"]["state"] in TERMINAL
    is_ahead = has_ended or progress.is_behind(folded["status"], fetched["status"])
    if "status" in event.value and not is_ahead:
        fetched["status"] = folded["status"]
    is_after_end = event.kind == ARTIFACT_UPDATE and folded["status"]["state"] in TERMINAL
    if is_after_end and not event.value.get("append"):
        tasks.apply(fetched, event)
    return progress.caught_up(fetched, folded)


def _is_truncated(task: Task) -> bool:
    return bool(task.get("metadata", {}).get(PARKING_KEY) == TRUNCATED)
