import os
import shutil
import subprocess

import pytest

from .process import free_port, is_listening, wait_until


class RedisServer:
    def __init__(self, folder):
        self.program = shutil.which("redis-server") or shutil.which("valkey-server")
        if not self.program:
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up("The Redis store was not tested: it needs redis-server on the PATH.")
        self.folder = folder
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", self.folder]
        options += ["--rdbcompression", "no", "--save", "3600 1"]  # so that a stop saves
        self.process = subprocess.Popen([self.program, *options], stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port), "Redis")

    def stop(self):
        self.process.terminate()
        self.process.wait(20)
