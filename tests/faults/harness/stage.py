"""A bridge process, and the routes that the current test has put on it."""

import json
import signal
from http.client import HTTPConnection

from tests.faults.harness.connection import PATIENCE
from tests.faults.harness.route import Route
from tests.faults.harness.speakers import V0_3, V1_0
from tests.support.process import BridgeProcess, free_port, wait_until


class Stage:
    def __init__(self, folder):
        self.bridge = BridgeProcess(folder, {})
        self.bridge.log_file.touch()
        self.admin_port = free_port()
        self.routes = []
        self._is_started = False
        self._log_mark = 0

    def add_route(self, caller=V1_0, speaker=V0_3, **settings):
        """A route whose agent is not open yet, and which the bridge does not know yet."""
        route = Route(self, caller, speaker, **settings)
        self.routes.append(route)
        return route

    def route(self, *pairing, top_level=None, **settings):
        """A route that is ready for calls."""
        route = self.add_route(*pairing, **settings)
        route.agent.open()
        self.serve(**top_level or {})
        return route

    def configure(self, **top_level):
        usual = {"admin": {"listen": f"127.0.0.1:{self.admin_port}"}, "log": {"level": "debug"}}
        routes = [route.settings for route in self.routes]
        self.bridge.configure(usual | {"routes": routes} | top_level)

    def serve(self, **top_level):
        """Starts the bridge with the routes so far, or reloads it with them."""
        self.configure(**top_level)
        if self._is_started:
            self.reload()
        else:
            self.bridge.start()
            self._is_started = True
            wait_until(lambda: self.logged("serving"), "every listener")

    def signal_reload(self):
        self.bridge.process.send_signal(signal.SIGHUP)

    def reload(self):
        before = self.log.count('"reloaded"')
        self.signal_reload()
        wait_until(lambda: self.log.count('"reloaded"') > before, "the reload")

    def admin(self, path):
        """The status and the text of a page on the admin listener."""
        connection = HTTPConnection("127.0.0.1", self.admin_port, PATIENCE)
        connection.request("GET", path, headers={"Connection": "close"})
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    @property
    def log(self):
        """What the bridge has logged during this test."""
        return self.bridge.log_from(self._log_mark)

    def logged(self, event):
        lines = map(json.loads, self.log.split("\n")[:-1])
        return [line for line in lines if line["event"] == event]

    def wait_for_log(self, text):
        """The first line that holds `text`."""
        return wait_until(
            lambda: next((line for line in self.log.splitlines() if text in line), None),
            f"{text!r} in the log",
        )

    def clear(self):
        """Ends a test, with the checks that every test must pass."""
        routes, self.routes = self.routes, []
        for route in routes:
            route.close()
        log = self.log
        self._log_mark += len(log.encode())
        assert "Traceback" not in log, log
        assert not [message for route in routes for message in route.repeated_messages()]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for route in self.routes:
            route.close()
        if self._is_started:
            assert self.bridge.stop() == 0, self.log
        self.clear()
