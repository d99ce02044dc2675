"""`check` finds nothing wrong with an agent on an official SDK, and its messages get through."""

import json

import pytest

from a2a_bridge.cli import main

from .harness.sdks import ALL_PEERS


@pytest.mark.parametrize("peer", ALL_PEERS, ids=str)
def test_check_sends_through_the_route_that_it_prints(agent_url, peer, capsys, logs, monkeypatch):
    monkeypatch.setattr("a2a_bridge.cli.check.configure_logging", lambda _: None)

    code = main(["check", agent_url(peer), "--json", "--send", "start; write Hello; complete"])

    report = json.loads(capsys.readouterr().out)
    outcomes = {one["name"]: one["outcome"] for one in report["tried"]}
    assert (code, "mend" in report["route"]) == (0, False), report
    assert [one["binding"] for one in report["speaks"]] == [peer.binding]
    assert outcomes["send"] == outcomes["stream"] == 'a task that is completed: "Hello"'
