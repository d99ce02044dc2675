"""Reads and plants a bridge's stored evidence."""

import asyncio
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from a2a_bridge import load_config
from a2a_bridge.app.reports import read_reports
from a2a_bridge.store import Storage
from a2a_bridge.telemetry.evidence.model import WINDOW, Evidence
from a2a_bridge.telemetry.evidence.stored import EvidenceWriter, StoredEvidence
from tests.support.process import wait_until


def run_report(bridge, *words):
    command = [sys.executable, "-m", "a2a_bridge", "report", "--config", bridge.config_file, *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def reported(bridge):
    """What the command says of each route."""
    done = run_report(bridge, "--json")
    assert done.returncode == 0, done.stderr
    return {route["name"]: route for route in json.loads(done.stdout)["routes"]}


def text_of(html):
    return " ".join(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", html).split())


def with_store(bridge, work):
    async def opened():
        config = load_config(bridge.config_file)
        state = await Storage.open(config, serves=False)
        try:
            return await work(config, state)
        finally:
            await state.close()

    with ThreadPoolExecutor(1) as thread:  # The test may have an event loop of its own.
        return thread.submit(asyncio.run, opened()).result()


def stored_report(bridge, name, until=lambda report: True):
    """The route's report once it passes `until`. It is what the command reads, but quicker."""

    async def read(config, state):
        routes = [route for route in config.routes if route.name == name]
        (report,) = await read_reports(config, routes, state)
        return report if until(report) else None

    return wait_until(lambda: with_store(bridge, read), f"the evidence of {name}")


def plant(bridge, evidence_by_route):
    """Stores evidence as an earlier process would have."""

    async def write(config, state):
        for name, evidence in evidence_by_route.items():
            writer = EvidenceWriter(StoredEvidence(state.encrypted, config.retention), name)
            writer.pending = evidence
            await writer.write(0, time.time())
            await writer.sign_off()

    with_store(bridge, write)


def quiet_week(**fields):
    return Evidence(covered_since=time.time() - WINDOW - 60, covered_until=time.time(), **fields)
