"""Memory that large bodies took goes back to the system. gRPC's threads make that hardest."""

import platform

import pytest

from tests.support.process import wait_until

MB = 10**6
ALLOWED_GROWTH = 50 * MB
TEXT = "x" * 30 * MB


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is told to keep memory")
def test_memory_comes_back_after_large_bodies(own_stage, sides_on):
    sides = sides_on(own_stage)
    sides.round_trip()
    memory = own_stage.bridge.memory
    allowed = memory() + ALLOWED_GROWTH

    calls = [sides.caller.call(text=TEXT) for _ in range(4)]
    for request in [sides.agent.expect() for _ in calls]:
        request.answer(TEXT)
    assert all(sides.caller.answer(call) == TEXT for call in calls)

    assert memory("VmHWM") > allowed + ALLOWED_GROWTH
    wait_until(lambda: memory() < allowed, "the memory to come back", seconds=60)
