"""The verdict's rules, on a controlled clock."""

import pytest

from a2a_bridge.telemetry.deliveries import DeliveryRecord
from a2a_bridge.telemetry.evidence.model import (
    DAY,
    HOUR,
    MAX_GAP,
    MAX_REPLICAS,
    MINUTE,
    WINDOW,
    AgentCheck,
    ClientUsage,
    Need,
)


def takes_a_week(fleet, meanwhile="unknown"):
    fleet.wait(WINDOW - 10 * MINUTE)
    assert fleet.verdict == meanwhile
    fleet.wait(11 * MINUTE)
    assert fleet.verdict == "not_needed"


def fetch_card(fleet, need, name="app/1 at 192.0.2.1"):
    fleet.tally.note_client(ClientUsage(name, "0.3", "", fleet.now, 0, 1, need, fleet.now))
    fleet.store()


def test_with_no_evidence_it_is_unknown(fleet):
    assert fleet.verdict == "unknown"
    assert "no evidence" in fleet.report().reason


def test_native_calls_prove_nothing_before_seven_days(fleet):
    fleet.call("1.0")
    fleet.wait(2 * DAY - HOUR)
    assert "The earliest yes is at 2027-01-22 08:00 UTC." in fleet.report().reason
    fleet.wait(5 * DAY)
    assert fleet.verdict == "unknown"
    fleet.wait(HOUR)
    assert fleet.verdict == "not_needed"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ({"version": "0.3"}, "needed translating"),
        ({"version": "0.3", "outcome": "agent_timeout"}, "needed translating"),
        ({"version": "0.3", "outcome": "caller_left"}, "needed translating"),
        ({"version": "0.3", "agent": "", "outcome": "overloaded"}, "needed translating"),
        ({"version": "0.3", "agent": "", "outcome": "version_not_supported"}, "was refused"),
        ({"need": Need.SAME_VERSION_HELP}, "more than the agent's own answer"),
    ],
)
def test_one_call_makes_it_needed_for_seven_days(quiet, call, words):
    quiet.call(**call)

    assert words in quiet.report().reason
    assert list(quiet.clients.values()) == [1]
    takes_a_week(quiet, meanwhile="needed")
    assert quiet.clients == {}


@pytest.mark.parametrize(
    "call",
    [
        {},
        {"outcome": "task_not_found"},
        {"version": "0.3", "agent": "", "operation": "other", "outcome": "parse_error"},
        {"version": "0.3", "agent": "", "outcome": "invalid_request"},
        {"version": "0.3", "operation": "other", "outcome": "method_not_found", "need": None},
        {"agent": "", "operation": "other", "outcome": "version_not_supported"},
        {"version": "0.3", "agent": "", "outcome": "unauthenticated"},
    ],
)
def test_native_calls_junk_and_strangers_change_nothing(quiet, call):
    quiet.call(**call)

    assert (quiet.verdict, quiet.clients) == ("not_needed", {})
    assert "0.3" not in quiet.report().week.native + quiet.report().week.needed


@pytest.mark.parametrize("need", [Need.CARD, Need.UNSTATED_CARD])
def test_a_caller_who_got_no_further_than_the_card_counts(quiet, need):
    fetch_card(quiet, need)

    assert quiet.clients == {("app/1", "0.3"): 0}
    takes_a_week(quiet, meanwhile="needed")


def test_a_card_fetch_with_no_version_is_excused_only_by_its_own_calls_in_the_newest(quiet):
    fetch_card(quiet, Need.UNSTATED_CARD)
    quiet.call("1.0", client="another/1")
    assert quiet.verdict == "needed"

    quiet.call("1.0")

    assert quiet.verdict == "not_needed"
    fetch_card(quiet, Need.CARD)
    assert quiet.verdict == "needed"


def test_an_open_stream_on_any_replica_counts_however_old_it_is(quiet):
    quiet.running["b"] = 1
    quiet.wait(WINDOW + DAY)

    assert quiet.report().reason == "Live now: 1 translated stream or call."
    assert quiet.verdict == "needed"


@pytest.mark.parametrize(
    "live_dependencies", [{"registrations": 1}, {"waiting_notifications": 2}, {"duties": ["mends"]}]
)
def test_what_would_go_with_the_bridge_counts(quiet, live_dependencies):
    assert quiet.report(**live_dependencies).verdict == "needed"


def test_a_duty_does_not_hide_that_translating_is_over(quiet, fleet):
    assert "No caller has needed it" in quiet.report(duties=["mends"]).reason
    assert fleet.report(duties=["mends"]).reason == "The bridge mends."


def test_with_lent_credentials_every_caller_would_break(quiet):
    quiet.call("1.0")

    assert [one.version for one in quiet.report(lends_credentials=True).clients] == ["1.0"]


def test_a_relayed_notification_counts_for_seven_days(quiet):
    quiet.tally.count_delivery(DeliveryRecord("r", "unknown", quiet.now))
    quiet.store()
    assert (quiet.verdict, quiet.health) == ("not_needed", "ok")

    quiet.tally.count_delivery(DeliveryRecord("r", "delivered", quiet.now))

    takes_a_week(quiet, meanwhile="needed")


def test_a_store_that_cannot_be_read_gives_no_yes(quiet):
    assert quiet.report(store_problem="It is down.").verdict == "unknown"


def test_a_quick_restart_keeps_the_evidence(quiet):
    quiet.stop()
    quiet.wait(MAX_GAP)
    quiet.running["b"] = 0
    quiet.store()

    assert quiet.verdict == "not_needed"


def test_time_in_which_no_bridge_ran_is_no_evidence(fleet):
    fleet.call("0.3")
    fleet.stop()
    fleet.wait(2 * WINDOW)
    assert fleet.verdict == "unknown"
    assert "No bridge is running" in fleet.report().reason

    fleet.running["b"] = 0
    fleet.store()

    assert "For 14 days, until just now, the bridge or" in fleet.report().reason
    takes_a_week(fleet)


def test_a_yes_ages_while_the_bridge_is_stopped(quiet):
    quiet.stop()
    quiet.wait(MAX_GAP + 1)

    assert quiet.verdict == "unknown"


def test_one_replica_covers_for_another(quiet):
    quiet.running["b"] = 0
    quiet.stop("a")
    quiet.wait(DAY)

    assert quiet.verdict == "not_needed"


def test_a_replica_that_falls_silent_may_be_hiding_calls(quiet):
    quiet.running["b"] = 0
    quiet.kill("a")
    quiet.wait(4 * MINUTE)
    assert "Process a fell silent" in quiet.report().reason

    quiet.running["a"] = 0  # It was only cut off from the store.
    quiet.store()
    assert quiet.verdict == "not_needed"

    quiet.kill("a")
    takes_a_week(quiet)


def test_a_silent_replica_counts_even_after_it_has_made_room(quiet):
    quiet.kill("a")
    quiet.now += 1
    quiet.running = dict.fromkeys(map(str, range(MAX_REPLICAS)), 0)
    quiet.store()

    assert len(quiet.evidence.replicas) == MAX_REPLICAS
    assert quiet.verdict == "unknown"


@pytest.mark.parametrize(("seconds", "after"), [(MINUTE, "not_needed"), (HOUR, "unknown")])
def test_it_is_unknown_while_the_agent_is_down_and_after_a_long_outage(quiet, seconds, after):
    quiet.problem = "The agent cannot be reached"
    quiet.wait(seconds)
    assert quiet.verdict == "unknown"
    assert "cannot be reached" in quiet.report().reason

    quiet.problem = ""
    quiet.store()

    assert quiet.verdict == after


def test_it_is_unknown_while_calls_fail(quiet):
    quiet.call(outcome="agent_unavailable")
    assert quiet.verdict == "unknown"

    quiet.call()

    assert quiet.verdict == "not_needed"


def test_an_upgrade_starts_the_seven_days_again(quiet):
    quiet.agent = "0.3"
    quiet.store()

    assert "changed what it speaks" in quiet.report().reason
    takes_a_week(quiet)


def test_an_upgrade_turns_the_list_of_clients_round(fleet):
    fleet.agent = "0.3"
    fleet.call("0.3", client="old/1")
    fleet.call("1.0", client="new/1")
    assert fleet.clients == {("new/1", "1.0"): 1}

    fleet.agent = "1.0"
    fleet.wait(MINUTE)

    assert fleet.clients == {("old/1", "0.3"): 1}
    assert (
        fleet.report().reason
        == "1 minute ago, before the agent changed, a caller needed translating."
    )


def test_another_upstream_is_a_change_even_before_it_is_found(quiet):
    quiet.evidence.add_checks([AgentCheck("http://another")], quiet.now)

    assert quiet.verdict == "unknown"


def test_the_end_of_a_rolling_upgrade_is_a_change(quiet):
    new, old = (
        AgentCheck(f"http://{version}", quiet.now, speaks=[(version, "JSONRPC")])
        for version in ("1.0", "0.3")
    )
    quiet.evidence.agents = [new, old]

    quiet.evidence.add_checks([new], quiet.now)

    assert quiet.verdict == "unknown"


def test_a_new_process_that_knows_less_is_no_change(quiet):
    quiet.evidence.add_checks([AgentCheck("http://agent")], quiet.now)
    quiet.evidence.add_checks([AgentCheck("http://agent", quiet.now + 1)], quiet.now)

    assert quiet.verdict == "not_needed"


@pytest.mark.parametrize("jump", [WINDOW + DAY, -WINDOW - DAY])
def test_a_clock_that_jumps_makes_no_evidence(fleet, jump):
    fleet.wait(HOUR)
    fleet.now += jump
    fleet.wait(HOUR)

    assert fleet.verdict == "unknown"
