"""Headless Chromium, driven over the DevTools protocol on a pair of pipes."""

import base64
import itertools
import json
import os
import select
import shutil
import signal
import subprocess

import pytest

from tests.support.process import wait_until

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # as root it will not start otherwise
]
DESKTOP, PHONE = 1280, 360
_PATIENCE = 120


def find_chromium():
    if path := shutil.which("chromium") or shutil.which("chromium-browser"):
        return path
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up("Chromium is not on PATH, so the migration page is not tested")


class Browser:
    def __init__(self, profile):
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", find_chromium(), *FLAGS]
        self._process = subprocess.Popen(
            [*command, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self._numbers, self._unread, self._session = itertools.count(1), b"", {}
        self.requested = []
        tab = self._send("Target.createTarget", url="about:blank")
        self._session = self._send("Target.attachToTarget", flatten=True, **tab)
        self._send("Network.enable")

    def visit(self, url, width=DESKTOP, scheme="light"):
        size = {"width": width, "height": 400, "deviceScaleFactor": 1, "mobile": False}
        self._send("Emulation.setDeviceMetricsOverride", **size)
        self._send("Emulation.setScrollbarsHidden", hidden=True)
        colours = [{"name": "prefers-color-scheme", "value": scheme}]
        self._send("Emulation.setEmulatedMedia", features=colours)
        self.requested.clear()
        self._send("Page.navigate", url=url)
        self.wait_for(url)
        return self

    def wait_for(self, url):
        loaded = f"location.href == {json.dumps(url)} && document.readyState == 'complete'"
        wait_until(lambda: self.evaluate(loaded), url, _PATIENCE)

    def evaluate(self, expression):
        answer = self._send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """The expression's value for each element that matches, which it knows as `one`."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map(one => {expression})")

    def text(self, selector):
        return " ".join(" ".join(self.each(selector, "one.innerText")).split())

    def rows(self, section):
        """The text of each cell of each row."""
        rows = self.each(f"{section} tbody tr", "[...one.cells].map(cell => cell.innerText)")
        return [[" ".join(cell.split()) for cell in row] for row in rows]

    def press(self, key):
        code = {"Tab": 9, "Enter": 13}[key]
        for kind in ("keyDown", "keyUp"):
            self._send("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code)

    def screenshot(self):
        """The whole page, as a PNG."""
        clip = self._send("Page.getLayoutMetrics")["cssContentSize"] | {"scale": 1}
        shot = self._send("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(shot["data"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._process:
            os.killpg(self._process.pid, signal.SIGKILL)

    def _send(self, method, **params):
        number = next(self._numbers)
        command = {"id": number, "method": method, "params": params} | self._session
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != number:
            if message.get("method") == "Network.requestWillBeSent":
                self.requested.append(message["params"]["request"]["url"])
        assert "result" in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE)[0], "Chromium is silent"
            data = self._process.stdout.read(2**20)
            assert data, "Chromium has ended"
            self._unread += data
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
