"""A route's entry in `Via` (RFC 9110, 7.6.3), by which it knows a request that has come back."""

import secrets
from collections.abc import Mapping

from aiohttp import hdrs
from multidict import CIMultiDict

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError

LOOP_DETECTED = 508


class Via:
    def __init__(self) -> None:
        # Each route has a name of its own, since one may lead to another with no loop.
        self.entry = f"1.1 a2a-bridge-{secrets.token_hex(6)}"

    def onward(self, headers: Mapping[str, str]) -> CIMultiDict[str]:
        """For a request that has a `Via` already. Raises if this route is in it."""
        extended = CIMultiDict(headers)
        earlier = ", ".join(extended.getall(hdrs.VIA))
        if self.entry in earlier:
            raise loop_detected()
        extended[hdrs.VIA] = f"{earlier}, {self.entry}"
        return extended


def loop_detected() -> A2AError:
    error = errors.AGENT_FAILED("The request went in a loop: the route's upstream leads back to it")
    return error.mark(status=LOOP_DETECTED, refused=True)
