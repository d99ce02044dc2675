"""The frameworks under test, and the processes that run on them.

Every agent in `peers/` does the same, with no model. It answers "ask" by asking for input,
"download" with a file, "upload" with the base64 of the file that came with it, and any other text
with all the texts that it has heard in that context.
"""

import re
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from tests.interop.harness import environments
from tests.interop.harness.driver import Driver
from tests.interop.harness.plain_http import fetch_json
from tests.support.process import free_port, is_listening, wait_until

HERE = Path(__file__).parent

# A framework gets these variables and no others, so it finds no key or endpoint to report to.
VARIABLES = {
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYTHONPATH": str(environments.INTEROP / "peers/python"),
}


@dataclass(frozen=True)
class Framework:
    name: str  # also the name of its pins
    peers: str  # the end of its agent's and its client's file names

    @property
    def title(self):
        """The first line of its pins names the package and the version."""
        pin = (HERE / "pins" / f"{self.name}.in").read_text().splitlines()[0]
        return re.sub(r"(\[.*])?==", " ", pin)

    def python(self):
        pins = HERE / "pins" / f"{self.name}.txt"

        def install(folder):
            uv = [sys.executable, "-m", "uv"]
            environments.run(*uv, "venv", "--python", sys.executable, folder)
            environments.run(*uv, "pip", "sync", "--python", folder, pins)

        key = pins.read_text() + sys.base_prefix + sys.version
        return environments.cached(self, key, install) / "bin" / "python"

    def start(self, role, log_file, *arguments, **pipes):
        command = [self.python(), HERE / "peers" / f"{role}_{self.peers}.py", *arguments]
        home = log_file.parent
        with log_file.open("w") as log:
            streams = {"stdout": log, "stderr": log} | pipes
            return subprocess.Popen(
                command, cwd=home, env=VARIABLES | {"HOME": home}, encoding="utf-8", **streams
            )


FASTA2A = Framework("fasta2a-2", "fasta2a")
ADK = Framework("google-adk", "adk")
LANGGRAPH = Framework("langgraph-api", "langgraph")


class Agent:
    def __init__(self, framework, scratch):
        self.framework = framework
        self.port = free_port()
        self.log_file = scratch / f"agent-{framework.name}.log"
        self.process = framework.start("agent", self.log_file, str(self.port))

    def wait_for_url(self):
        wait_until(lambda: is_listening(self.port) or self.process.poll(), self.log_file, 120)
        assert self.process.poll() is None, self.log_file.read_text()
        root = f"http://127.0.0.1:{self.port}/"
        if self.framework is not LANGGRAPH:
            return root
        [assistant] = fetch_json(f"{root}assistants/search", {"graph_id": "echo"})
        return f"{root}a2a/{assistant['assistant_id']}/"

    def close(self):
        self.process.kill()
        self.process.wait()


class OwnDriver(Driver):
    """Drives a framework's own client in the way of the official ones."""

    def __init__(self, framework, scratch):
        self.log_file = scratch / f"client-{framework.name}.log"
        self.inboxes = []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = framework.start("client", self.log_file, **pipes)
        self.sorter = threading.Thread(target=self.sort_lines, daemon=True)
        self.sorter.start()
