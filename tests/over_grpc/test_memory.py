"""Memory that large bodies took goes back to the system. gRPC's threads make that hardest."""

import platform
from pathlib import Path

import pytest

from tests.support.process import wait_until

MB = 10**6
ALLOWED_GROWTH = 50 * MB
TEXT = "x" * 30 * MB


def memory(process, field):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(status.partition(f"{field}:")[2].split()[0])


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is told to keep memory")
def test_memory_comes_back_after_large_bodies(own_stage, sides_on):
    sides = sides_on(own_stage)
    sides.round_trip()
    process = own_stage.bridge.process
    allowed = memory(process, "VmRSS") + ALLOWED_GROWTH

    calls = [sides.caller.call(text=TEXT) for _ in range(4)]
    for request in [sides.agent.expect() for _ in calls]:
        request.answer(TEXT)
    assert all(sides.caller.answer(call) == TEXT for call in calls)

    assert memory(process, "VmHWM") > allowed + ALLOWED_GROWTH
    wait_until(lambda: memory(process, "VmRSS") < allowed, "the memory to come back", seconds=60)
