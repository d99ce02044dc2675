"""What is kept of one try at a notification. It holds no content, credential, path or query."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import structlog

log = structlog.get_logger()

Outcome = Literal[
    "delivered",
    "failed",  # It will be tried again.
    "rejected",  # The webhook has refused it for good, or its config cannot be sent.
    "forbidden",  # The address guard has refused the webhook.
    "expired",  # It has failed for 24 hours.
    "late",  # It would take the task backwards, and adds nothing.
    "full",  # The agent was refused, because the webhook's queue is full.
    "unknown",  # No webhook matches the agent's post.
]


@dataclass(slots=True)
class DeliveryRecord:
    route: str
    outcome: Outcome
    ended_at: float
    seconds: float = 0.0
    task_id: str = ""
    version: str = ""  # This is the webhook's.
    host: str = ""  # This is the webhook's too.
    webhook_id: str = ""  # It names one notification, as the `webhook-id` header does.
    attempt: int = 0  # The first try is 1.
    traceparent: str = ""  # This is the header of the agent's post, if it had a valid one.
    cause: str = ""

    @property
    def has_failed(self) -> bool:
        return self.outcome not in ("delivered", "late")

    @property
    def trace_id(self) -> str:
        return self.traceparent[3:35]


DeliveryReader = Callable[[DeliveryRecord], None]


def log_delivery(record: DeliveryRecord) -> None:
    names = ("version", "task_id", "host", "webhook_id", "attempt", "trace_id", "cause")
    known = {name: value for name in names if (value := getattr(record, name))}
    write = log.warning if record.has_failed else log.info
    write("webhook", route=record.route, outcome=record.outcome, **known)
