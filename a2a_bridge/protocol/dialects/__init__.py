"""The shapes of A2A's objects. Each dialect converts only to and from the hub.

Reading is shared (`reading`, `params`, `results`, `parts`), because real peers mix shapes. A
dialect's module adds what cannot be told from a shape, and does its own writing.
"""

from typing import Any

from a2a_bridge.protocol.dialects import shapes, v0_1, v0_3, v0_3_rest, v1_0
from a2a_bridge.protocol.dialects.base import Dialect
from a2a_bridge.protocol.dialects.reading import Thread

__all__ = ["Dialect", "Thread"]

V10 = v1_0.V10()
V03 = v0_3.V03()
V03_REST = v0_3_rest.V03Rest(base64_twice=False)
V03_REST_TWICE = v0_3_rest.V03Rest(base64_twice=True)
V01 = v0_1.V01()

BY_NAME: dict[str, Dialect] = {dialect.name: dialect for dialect in (V10, V03, V03_REST, V01)}


def recognise(value: Any) -> Dialect:
    """The dialect of an object whose sender is unknown. 0.3's reader copes best with a mixture."""
    possible = shapes.possible_dialects(value, wrapped=None)
    return next((dialect for name, dialect in BY_NAME.items() if name in possible), V03)
