"""Ids that the bridge has to make up. They are UUIDs that it can recognise later."""

import uuid
from hashlib import sha256

from a2a_bridge.protocol import jsontext

_MARK = "a2ab1d9e"


def fresh() -> str:
    return _MARK + str(uuid.uuid4())[len(_MARK) :]


def derived(*content: object) -> str:
    """The same content gives the same id, on every call and every replica."""
    digest = sha256(jsontext.canonical(content)).digest()
    return _MARK + str(uuid.UUID(bytes=digest[:16], version=4))[len(_MARK) :]


def context_of(task_id: str) -> str:
    return derived("context", task_id)


def is_invented(identifier: str) -> bool:
    return identifier.startswith(_MARK)
