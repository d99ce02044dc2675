"""Settings of the process that suit a proxy, and the upkeep of memory that they need."""

import asyncio
import ctypes
import gc
import platform
import resource
import sys
from contextlib import suppress

import jiter

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_MIB = 2**20
_RELEASE_SECONDS = 10
# Past this growth Python alone decides when to collect. With 5,000 streams it pauses for 0.5 s.
_MAX_BLOCKS_TO_COLLECT = 200_000


def tune_process() -> None:
    """Call it before any thread starts, and then keep `release_unused_memory` running."""
    # Each stream holds two sockets, and the usual soft limit is 1,024.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS refuses its own unlimited hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    if _GLIBC:
        # glibc would return each large buffer at once, and pay for its pages on the next call.
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 512 * _MIB)
        # grpcio's threads would get heaps of their own, whose free ends malloc_trim leaves alone.
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
    # Parsed JSON holds no cycles, yet each few hundred of its objects would start a collection.
    gc.freeze()
    gc.set_threshold(20_000)


async def release_unused_memory() -> None:
    """Runs until it is cancelled. Freed memory is reused for a while, and then given back.

    Under the threshold above, the cycles that failed calls and reloads leave would stay for hours.
    They are collected on the event loop, since the finalizers of its objects are not thread-safe.
    """
    max_blocks = sys.getallocatedblocks() + _MAX_BLOCKS_TO_COLLECT
    while True:
        await asyncio.sleep(_RELEASE_SECONDS)
        # The parser keeps 16,384 strings. They are scattered, and each holds its arena in memory.
        jiter.cache_clear()
        if sys.getallocatedblocks() < max_blocks:
            gc.collect()
        if _GLIBC:
            _GLIBC.malloc_trim(ctypes.c_size_t(0))
