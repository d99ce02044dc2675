"""Health, the bounds on the evidence, and its way into the store."""

import random

import pytest

from a2a_bridge import load_config
from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store import Storage
from a2a_bridge.store.base import unavailable
from a2a_bridge.telemetry.deliveries import DeliveryRecord
from a2a_bridge.telemetry.evidence.model import (
    DAY,
    HOUR,
    MAX_CAUSES,
    MAX_CLIENTS,
    MINUTE,
    WINDOW,
)
from a2a_bridge.telemetry.evidence.stored import EvidenceWriter, StoredEvidence
from a2a_bridge.telemetry.evidence.tally import Tally
from a2a_bridge.telemetry.evidence.traffic import traffic_of
from tests.telemetry.fleet import START, record


def test_health_is_what_calls_meet_and_not_what_the_card_says(fleet):
    fleet.call()
    assert fleet.health == "ok"
    fleet.call(outcome="agent_unavailable", error="HTTP 503")
    assert fleet.health == "failing"
    fleet.wait(30 * MINUTE)
    assert fleet.health == "failing"
    fleet.wait(HOUR)
    assert fleet.health == "unknown"

    fleet.call(outcome="agent_unavailable", error="HTTP 503")
    fleet.call()

    assert fleet.health == "degraded"
    fleet.wait(7 * MINUTE)
    assert fleet.health == "ok"


def test_refusals_and_failed_webhooks_are_not_green(fleet):
    fleet.call(outcome="forbidden")
    assert fleet.health == "degraded"
    fleet.call()
    assert fleet.health == "ok"

    fleet.tally.count_delivery(DeliveryRecord("r", "failed", fleet.now, cause="HTTP 500"))
    fleet.store()

    assert fleet.health == "degraded"
    assert {one.outcome for one in fleet.report().failures} == {"forbidden", "failed"}


def test_no_error_pushes_out_another_and_every_failure_is_counted(fleet):
    fleet.call(outcome="agent_timeout", error="Too slow", task_id="t1", trace_id="a" * 32)
    for number in range(100):
        fleet.call(outcome="agent_failed", error="HTTP 500", client=f"app/{number}")
        fleet.call(outcome="invalid_params", error=f"parts[{number}] is wrong")

    rows = {outcome: [] for outcome in ("agent_timeout", "agent_failed", "invalid_params")}
    for failure in fleet.report().failures:
        rows[failure.outcome].append(failure)

    assert [(one.task_id, one.trace_id) for one in rows["agent_timeout"]] == [("t1", "a" * 32)]
    assert [(one.count, one.client[:6]) for one in rows["agent_failed"]] == [(100, "app/99")]
    assert len(rows["invalid_params"]) == MAX_CAUSES + 1
    assert sum(one.count for one in rows["invalid_params"]) == 100


def test_clients_are_bounded_and_native_ones_push_out_none_that_would_break(fleet):
    fleet.call("0.3", client="straggler/1")
    for number in range(2 * MAX_CLIENTS):
        fleet.tally.count(record(fleet.now, client=f"native/{number}"))
    fleet.store()
    assert fleet.clients == {("straggler/1", "0.3"): 1}
    assert fleet.report().unnamed_clients.clients == 0

    for number in range(MAX_CLIENTS + 49):
        fleet.tally.count(record(fleet.now, "0.3", client=f"old/{number}"))
    fleet.store()

    report = fleet.report()
    assert (len(report.clients), report.unnamed_clients.clients, report.unnamed_clients.calls) == (
        MAX_CLIENTS,
        50,
        50,
    )
    assert len(fleet.evidence.clients) == MAX_CLIENTS + 2


def test_all_that_is_old_goes(fleet):
    for _ in range(9):
        fleet.call("0.3", outcome="forbidden")
        fleet.now += DAY
    assert len(fleet.evidence.periods) == 8
    fleet.now += WINDOW
    fleet.store()

    evidence = fleet.evidence
    assert (evidence.clients, evidence.failures, evidence.periods, evidence.minutes) == (
        [],
        [],
        {},
        {},
    )


def test_foreign_text_is_made_printable(fleet):
    fleet.call("0.3", client="a\x1b[2J\udcff\u202e\n" + "x" * 1000)

    (client,) = fleet.report().clients
    assert client.name.startswith(r"a\x1b[2J\udcff\u202e\nxx")
    assert len(client.name) == 200


@pytest.fixture
async def state(tmp_path):
    route = {"name": "r", "upstream": "http://127.0.0.1:1"}
    state = await Storage.open(load_config({"state_dir": tmp_path, "routes": [route]}))
    yield state
    await state.close()


async def test_counts_are_exact_though_writes_fail_before_or_after_they_land(state):
    chance, commit = random.Random(15), state.store.commit

    async def unreliable(writes):
        if chance.random() < 0.2:
            raise unavailable("it never left")
        has_landed = await commit(writes)
        if chance.random() < 0.3:
            raise unavailable("the answer was lost")
        return has_landed

    stored, tally, failed = StoredEvidence(state.encrypted, DAY), Tally(), 0
    writers = [EvidenceWriter(stored, "r") for _ in range(3)]
    state.store.commit = unreliable
    for second in range(100):
        writer = chance.choice(writers)
        tally.count(record(START + second, "0.3"))
        writer.pending.add(tally.take(), START + second)
        try:
            await writer.write(0, START + second)
        except A2AError:
            failed += 1
    state.store.commit = commit
    for writer in writers:
        await writer.write(0, START + 100)
        await writer.sign_off()

    (evidence,) = await stored.read("r")
    assert failed > 20
    assert [one.calls for one in evidence.clients] == [100]
    assert traffic_of(evidence.periods.values()).calls == 100
    assert evidence.replicas == {}


# The first layout. It must stay readable as it is.
FIRST_LAYOUT = b"""{
  "clients": [{"name": "ann", "version": "0.3", "binding": "JSONRPC", "last_seen": 9.5, "calls": 2,
               "card_fetches": 1, "need": "translation", "needed_at": 9.5, "evicted_count": 1}],
  "failures": [{"outcome": "failed", "error": "e", "is_webhook": true, "is_overflow": true,
                "count": 2, "last_at": 9.5, "operation": "send", "caller_version": "0.3",
                "agent_version": "1.0", "cause": "c", "client": "ann", "task_id": "t",
                "trace_id": "a"}],
  "minutes": {"0": {"native 1.0": 1}},
  "periods": {"0": {"needed 0.3": 2, "errors": 1, "server_errors": 1,
                    "junk": 1, "webhooks failed": 2}},
  "agents": [{"url": "http://a", "checked_at": 9.5, "problem": "p", "name": "n",
              "speaks": [["1.0", "JSONRPC"]], "is_confirmed": true}],
  "replicas": {"x": {"name": "n", "seen_at": 9.5, "batch": 3, "open_calls": 1}},
  "covered_since": 1.5, "covered_until": 9.5, "gap_started_at": 0.5,
  "changed_at": 2.5, "evicted_replica_seen_at": 3.5,
  "answered_at": 4.5, "server_error_at": 5.5, "relayed_at": 6.5
}"""


async def test_stored_evidence_keeps_every_field_through_a_write(state):
    stored = StoredEvidence(state.encrypted, DAY)
    await stored.records.put(("r",), jsontext.loads(FIRST_LAYOUT))

    writer = EvidenceWriter(stored, "r")
    await writer.write(0, now=10)
    await writer.sign_off()

    assert await stored.records.get(("r",)) == jsontext.loads(FIRST_LAYOUT)
