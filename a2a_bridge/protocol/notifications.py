"""Reads what an agent posts to a webhook. No sender says which version it is in."""

from a2a_bridge.protocol import jsontext, registry
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Event


def read_notification(body: bytes, task_id: str) -> Event:
    """`task_id` is for a notification that names no task."""
    try:
        value = jsontext.loads(body)
        if type(value) is dict and "jsonrpc" in value:
            value = value.get("result")
        return registry.recognise(value).reply_reader.event(value, KnownIds(task_id))
    except Malformed as fault:
        raise fault.blame_caller() from None
