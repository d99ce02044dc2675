"""Runs a module and samples its CPU time: python -m benchmarks.proxies.sampler MODULE [ARG ...]

SIGUSR1 prints the seconds so far, as one line of JSON. The time of the event loop and the kernel
falls to the Python code that runs next, which is nearly always aiohttp's.
"""

import json
import runpy
import signal
import sys
import time
from collections import Counter
from types import FrameType

MARK = "sampled "
HTTP, OTHER_THREADS = "aiohttp, the event loop and the kernel", "task index, in SQLite's thread"
# A sample counts for the innermost frame whose file is named here. The first match wins.
GROUPS = {
    HTTP: ("/aiohttp/",),
    "task index, in the loop": ("/a2a_bridge/store/", "/listing.py"),
    "log and metrics": ("/a2a_bridge/telemetry/", "/record.py"),
    "headers and identity": ("/headers.py", "/authenticate.py", "/proxies.py"),
    "parsing, checking and writing": ("/a2a_bridge/protocol/",),
    "the other layers": ("/a2a_bridge/",),
    "the floor's handler": ("/floor.py",),
}
_INTERVAL = 0.001


class Sampler:
    def __init__(self) -> None:
        self._seconds: Counter[str] = Counter()
        self._last = time.thread_time()

    def sample(self, _: int, frame: FrameType | None) -> None:
        self._seconds[_group_of(frame)] += time.thread_time() - self._last
        self._last = time.thread_time()

    def report(self, *_: object) -> None:
        seconds = dict(self._seconds) | {OTHER_THREADS: time.process_time() - time.thread_time()}
        print(MARK + json.dumps(seconds), flush=True)


def _group_of(frame: FrameType | None) -> str:
    while frame:
        for group, paths in GROUPS.items():
            if any(path in frame.f_code.co_filename for path in paths):
                return group
        frame = frame.f_back
    return HTTP


if __name__ == "__main__":
    sampler = Sampler()
    signal.signal(signal.SIGPROF, sampler.sample)
    signal.signal(signal.SIGUSR1, sampler.report)
    signal.setitimer(signal.ITIMER_PROF, _INTERVAL, _INTERVAL)
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
