"""Settings of the process that suit a proxy."""

import ctypes
import gc
import platform
import resource
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_MIB = 2**20


def tune_process() -> None:
    # Each stream holds two sockets, and the usual soft limit is 1,024.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS refuses its own unlimited hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    # glibc returns each large buffer to the kernel, and pays for its pages again on the next call.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 * _MIB)
    # Parsed JSON holds no cycles, yet each few hundred of its objects would start a collection.
    gc.freeze()
    gc.set_threshold(20_000)
