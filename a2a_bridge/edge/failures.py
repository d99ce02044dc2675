"""The errors for a request that no edge will read to its end."""

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError


def too_large(limit: int) -> A2AError:
    return errors.TOO_LARGE(f"The request is larger than limits.body_bytes ({limit})")


def too_slow(seconds: float) -> A2AError:
    message = f"The request did not arrive within timeouts.request ({seconds:g} s)"
    return errors.CALLER_TOO_SLOW(message)
