"""Finds the registration that a post is for, among the many that share its relay URL."""

from a2a_bridge.protocol import ids
from a2a_bridge.protocol.hub import TASK, Event
from a2a_bridge.webhooks.registrations import FirstSend, Registration, Registrations

# With no reply by then, a lone first send is taken to be the one that made the task.
_SOLE_SEND_WAIT_SECONDS = 5


async def bind_to_task(
    registrations: Registrations, registration: Registration | None, task_id: str
) -> Registration | None:
    """Returns the registration if it is for this task. One with no task yet is bound to it."""
    if registration and task_id and not registration.task_id:
        await registrations.confirm(registration, task_id)
    return registration if registration and task_id in ("", registration.task_id) else None


async def match_tokenless_post(
    registrations: Registrations, url_token: str, event: Event, age: float
) -> list[Registration] | None:
    """Returns one for each of the task's configs at this URL, or None if it is too early."""
    # The first sends are read first, since `confirm` moves a send from there to its task's list.
    sends = await registrations.first_sends(url_token)
    if (listed := await registrations.by_task(url_token, event.task_id)) is not None or not sends:
        return listed or []
    if len(sends) > 1 or age < _SOLE_SEND_WAIT_SECONDS:
        sends = _in_history(sends, event)
    if len(sends) != 1:
        return None
    sender = await registrations.by_token(sends[0].token)
    found = await bind_to_task(registrations, sender, event.task_id)
    return [found] if found else None


def _in_history(sends: list[FirstSend], event: Event) -> list[FirstSend]:
    """Returns those whose message is in the task's history."""
    history = event.value.get("history", ()) if event.kind == TASK else ()
    in_history = {ids.derived(one["messageId"]) for one in history}
    return [send for send in sends if send.message_id_digest in in_history]
