"""Each protocol error, under every identity that an SDK client can give it."""

from contextlib import contextmanager

import pytest

from .driver import SdkError

# Only the Python 0.3 client, over HTTP+JSON and gRPC, has nothing better than the status.
TASK_NOT_FOUND = ("TaskNotFoundError", -32001, 404, "NOT_FOUND")
TASK_NOT_CANCELABLE = ("TaskNotCancelableError", -32002, 409, "FAILED_PRECONDITION")
UNSUPPORTED_OPERATION = ("UnsupportedOperationError",)


@contextmanager
def refused_with(identities):
    with pytest.raises(SdkError) as caught:
        yield
    assert caught.value.identity in identities, caught.value
