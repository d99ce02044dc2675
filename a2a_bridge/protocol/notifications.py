"""Reads what an agent posts to a webhook. No sender says which version it is in."""

from a2a_bridge.protocol import dialects, jsontext
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Event


def read_notification(body: bytes, task_id: str) -> Event:
    """`task_id` is for a notification that names no task."""
    try:
        value = jsontext.loads(body)
        if type(value) is dict and "jsonrpc" in value:
            value = value.get("result")
        return dialects.recognise(value).reply_reader.event(value, dialects.Thread(task_id))
    except Malformed as fault:
        raise fault.blame_caller() from None
