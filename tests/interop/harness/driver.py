"""Runs an SDK's client as a long-lived child process that takes commands.

A command is a JSON line: {id, url, binding, headers, operation, params}. Commands run
concurrently. Each line that comes back has the command's id and one of these:

    request   a request that the SDK is about to make: {url, version, rpcMethod} over HTTP,
              or {address, tenant, version, grpcMethod}
    value     the result, or one event of a stream, as JSON of the SDK's own version
    error     the end, as the SDK raised it: {identity, text}
    done      the end
"""

import json
import subprocess
import threading
from queue import Empty, Queue

from . import environments

PATIENCE = 15


class SdkError(Exception):
    """`identity` is the most that the SDK can tell: a class name, else a code, else a status."""

    def __init__(self, identity, text):
        super().__init__(f"{identity}: {text}")
        self.identity = identity


class Driver:
    def __init__(self, sdk, scratch):
        self.log_file = scratch / f"client-{sdk.name}.log"
        self.inboxes = []
        command = environments.command(sdk, sdk.client_file, scratch)
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, encoding="utf-8"
            )
        self.sorter = threading.Thread(target=self.sort_lines, daemon=True)
        self.sorter.start()

    def sort_lines(self):
        for line in map(json.loads, self.process.stdout):
            self.inboxes[line["id"]].put(line)

    def start(self, command, check_request):
        """Starts a command at once, and returns an iterator over its values as they come."""
        inbox = Queue()
        self.inboxes.append(inbox)
        line = json.dumps({"id": len(self.inboxes) - 1, **command})
        print(line, file=self.process.stdin, flush=True)
        return self.values(inbox, check_request)

    def values(self, inbox, check_request):
        while "done" not in (line := self.next_line(inbox)):
            if "error" in line:
                raise SdkError(**line["error"])
            if "request" in line:
                check_request(line["request"])
            else:
                yield line["value"]

    def next_line(self, inbox):
        try:
            return inbox.get(timeout=PATIENCE)
        except Empty:
            raise TimeoutError(f"nothing came from the client; see {self.log_file}") from None

    def close(self):
        self.process.kill()
        self.sorter.join()
        self.process.communicate()
