"""Child processes, each pinned to a core, and what the kernel says that they have used."""

import ctypes
import os
import resource
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

CHECKOUT = Path(__file__).parents[1]
CACHE = CHECKOUT / ".cache" / "benchmarks"
HOST = "127.0.0.1"
CORES = sorted(os.sched_getaffinity(0))
LOAD_CORE, PROXY_CORE = CORES[0], CORES[-1]
GRPC_OPTIONS = (("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0))

_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    folder: Path
    grpc_port: int = 0

    def cpu_seconds(self) -> float:
        """Of all its threads, to the nanosecond. /proc/PID/stat counts only in ticks of 10 ms."""
        clock = ctypes.c_int()
        if error := ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)):
            raise OSError(error, os.strerror(error))
        return time.clock_gettime(clock.value)

    def resident_bytes(self) -> int:
        return self._memory("VmRSS")

    def peak_bytes(self) -> int:
        return self._memory("VmHWM")

    def open_files(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def has_ended(self) -> bool:
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def _memory(self, field: str) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(status.partition(f"{field}:")[2].split()[0])


def prepare_to_load() -> None:
    """Pins this process, and allows it and its children thousands of sockets."""
    os.sched_setaffinity(0, {LOAD_CORE})
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@contextmanager
def scratch() -> Iterator[Path]:
    """Not in /tmp, which may be held in memory and would flatter the log and the index."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="scratch-", dir=CACHE) as folder:
        yield Path(folder)


@contextmanager
def serving(command: Sequence[object], port: int, folder: Path, core: int) -> Iterator[Server]:
    with (folder / "log").open("wb") as log, _children_on(core):
        words = [str(word) for word in command]
        process = subprocess.Popen(words, cwd=CHECKOUT, stdout=log, stderr=log)
    try:
        server = Server(process.pid, port, folder)
        wait_until_listening(server, port)
        yield server
    finally:
        process.kill()  # nothing of it is kept, so an orderly stop would only take longer
        process.wait()


@contextmanager
def _children_on(core: int) -> Iterator[None]:
    """A child inherits its parent's cores. `preexec_fn` is not safe beside grpcio's threads."""
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, own)


def wait_until_listening(server: Server, port: int) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not _is_listening(port):
        if server.has_ended() or time.monotonic() > deadline:
            raise RuntimeError(f"nothing listens on port {port}. The log says:\n{server.log()}")
        time.sleep(0.02)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
