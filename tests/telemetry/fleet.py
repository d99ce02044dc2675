"""Replicas that add to one route's evidence, on a clock that the test moves."""

from a2a_bridge.telemetry.evidence.health import health_of
from a2a_bridge.telemetry.evidence.model import MINUTE, AgentCheck, Evidence, Need, Replica
from a2a_bridge.telemetry.evidence.report import report_of
from a2a_bridge.telemetry.evidence.tally import Tally
from a2a_bridge.telemetry.evidence.verdict import LiveDependencies
from a2a_bridge.telemetry.records import CallRecord

START = 1_800_000_000


def record(at, version="1.0", agent="1.0", client="app/1", **fields):
    usual = {
        "route": "r",
        "operation": "send",
        "caller_version": version,
        "agent_version": agent or "unknown",
        "outcome": "ok",
        "crosses_bindings": bool(agent) and version != agent,
        "ended_at": at,
        "seconds": 0.01,
        "user_agent": client,
        "address": "192.0.2.1",
        "trace_id": "",
        "caller_binding": "JSONRPC",
        "agent_binding": "JSONRPC" if agent else "",
        "need": Need.TRANSLATION if agent and version != agent else None,
    }
    return CallRecord(**usual | fields)


class Fleet:
    def __init__(self):
        self.now = START
        self.evidence = Evidence()
        self.tally = Tally()
        self.agent, self.problem = "1.0", ""
        self.running = {"a": 0}  # the open calls of each replica

    def wait(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.store()
            self.now = min(end, self.now + 4 * MINUTE)
        self.store()

    def call(self, version="1.0", **fields):
        self.tally.count(record(self.now, version, **{"agent": self.agent} | fields))
        self.store()
        self.now += 0.001

    def stop(self, replica="a"):
        del self.running[replica], self.evidence.replicas[replica]

    def kill(self, replica="a"):
        del self.running[replica]

    def store(self):
        for name, open_calls in self.running.items():
            batch = self.tally.take() or Evidence()
            batch.replicas = {name: Replica(f"Process {name}", self.now, 1, open_calls)}
            speaks = [(self.agent, "JSONRPC")]
            batch.agents = [AgentCheck("http://agent", self.now, self.problem, "", speaks, True)]
            if not self.problem:
                batch.extend_coverage(self.now, self.now)
            self.evidence.add(batch, self.now)
        self.tally.speaks = self.evidence.speaks()

    def report(self, **live_dependencies):
        return report_of(
            "r", "/r/", self.evidence, LiveDependencies(**live_dependencies), [], self.now
        )

    @property
    def verdict(self):
        return self.report().verdict

    @property
    def health(self):
        return health_of(self.evidence, self.now).health

    @property
    def clients(self):
        return {(one.name.split()[0], one.version): one.calls for one in self.report().clients}
