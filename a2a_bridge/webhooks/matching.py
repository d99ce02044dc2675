"""Finds the registration that a post is for, among the many that share its relay URL."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from a2a_bridge.protocol import ids
from a2a_bridge.protocol.hub import TASK, Event
from a2a_bridge.webhooks.registrations import FirstSend, Registration, Registrations

_POLL_SECONDS = 0.1
# With no reply by then, a lone first send is taken to be the one that made the task.
_LONE_SECONDS = 5
_HOLD_SECONDS = 600


@dataclass
class Post:
    relay: str  # the token in the URL
    token: str  # the registration's own, if the agent gave it
    digest: str  # of the body
    event: Event


async def registrations_for(
    registrations: Registrations, post: Post, answer_waiting_posts: Callable[[], None]
) -> list[Registration]:
    """More than one only where the post has no token, and its task several configs."""
    if post.token:
        return await _by_token(registrations, post.token, post.event.task_id)
    task_id, started = post.event.task_id, monotonic()
    while monotonic() - started < _HOLD_SECONDS:
        # A send joins its task's list before it leaves this one, so this order cannot miss it.
        sends = await registrations.first_sends(post.relay)
        if (listed := await registrations.by_task(post.relay, task_id)) is not None or not sends:
            return listed or []
        if len(sends) > 1 or monotonic() - started < _LONE_SECONDS:
            sends = _quoted(sends, post.event)
        if len(sends) == 1 and (found := await _by_token(registrations, sends[0].token, task_id)):
            return found
        answer_waiting_posts()
        await asyncio.sleep(_POLL_SECONDS)
    return []


async def _by_token(registrations: Registrations, token: str, task_id: str) -> list[Registration]:
    registration = await registrations.by_token(token)
    if registration and task_id and not registration.task_id:
        await registrations.confirm(registration, task_id)
    if registration is None or task_id not in ("", registration.task_id):
        return []
    await registrations.keep_alive(registration)
    return [registration]


def _quoted(sends: list[FirstSend], event: Event) -> list[FirstSend]:
    """Those whose message is in the task's history."""
    history = event.value.get("history", ()) if event.kind == TASK else ()
    quoted = {ids.derived(one["messageId"]) for one in history}
    return [send for send in sends if send.message_id in quoted]
