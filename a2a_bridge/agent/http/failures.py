"""Turns what goes wrong on the way to an agent into the bridge's own errors."""

import aiohttp
from aiohttp.http import HttpProcessingError
from aiohttp.http_exceptions import LineTooLong

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError

CONNECTION_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError)
MAX_HEADER_BYTES = 2**16  # a cookie or a token can outgrow aiohttp's 8,190


def too_large(limit: int) -> A2AError:
    return errors.AGENT_FAILED(f"The agent's reply is larger than limits.body_bytes ({limit})")


def buffers_full(timeout: str) -> A2AError:
    """Not a 503, which would invite the caller to send again what the agent has acted on."""
    return errors.AGENT_TIMEOUT(
        f"The agent answered, but limits.buffered_bytes had no room for it within {timeout}"
    )


def to_a2a_error(error: BaseException, timeout: str, *, has_begun: bool = False) -> A2AError:
    """Callers learn what went wrong, but no address. That goes to the log, as the cause."""
    cause = type(error).__name__
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        message = "The agent did not accept a connection within timeouts.connect"
        return errors.AGENT_TIMEOUT(message).mark(had_no_effect=True)
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = f"{error.host}:{error.port}: {error.os_error}"
        return errors.AGENT_FAILED("The agent cannot be reached").mark(
            had_no_effect=True, cause=cause
        )
    if isinstance(error, aiohttp.ClientHttpProxyError):
        cause = f"the outbound proxy answered HTTP {error.status}"
        return errors.AGENT_FAILED("The agent cannot be reached").mark(
            had_no_effect=True, cause=cause
        )
    if _is_too_long(error):
        return errors.AGENT_FAILED(f"A header of the agent's is over {MAX_HEADER_BYTES} bytes")
    if isinstance(error, TimeoutError) and has_begun:
        return errors.AGENT_TIMEOUT(f"The agent began its reply, but did not end it in {timeout}")
    if isinstance(error, TimeoutError):
        return errors.AGENT_TIMEOUT(f"The agent was silent for longer than {timeout}")
    return errors.AGENT_FAILED("The connection to the agent broke").mark(cause=cause)


def _is_too_long(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, LineTooLong) or _is_too_long(error.__cause__))
