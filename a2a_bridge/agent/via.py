"""A route's entry in `Via` (RFC 9110, 7.6.3), by which it knows a request that has come back."""

import secrets

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError

LOOP_DETECTED = 508


def new_via_entry() -> str:
    """Each route has one of its own, since one route may lead to another with no loop."""
    return f"1.1 a2a-bridge-{secrets.token_hex(6)}"


def loop_detected() -> A2AError:
    error = errors.AGENT_FAILED("The request went in a loop: the route's upstream leads back to it")
    return error.mark(status=LOOP_DETECTED, had_no_effect=True)
