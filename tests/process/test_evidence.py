"""The ways in which a real route needs the bridge, each on a route that was `not_needed` before."""

import json
import re
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.faults.harness.agent import Agent
from tests.faults.harness.speakers import REST_1_0, V0_3, V1_0
from tests.process.evidence import plant, quiet_week, reported, stored_report, text_of
from tests.support.process import wait_until

GO = {"User-Agent": "Go-http-client/1.1"}
SECURED = {
    "securitySchemes": {"key": {"apiKeySecurityScheme": {"location": "header", "name": "K"}}},
    "securityRequirements": [{"schemes": {"key": {"list": []}}}],
}


@pytest.fixture
def quiet(stage):
    """Makes a route with a quiet week behind it."""

    def quiet(*pairing, top_level=None, **settings):
        route = stage.add_route(*pairing, **settings)
        route.agent.open()
        stage.configure(**top_level or {})
        plant(stage.bridge, {route.name: quiet_week()})
        stage.serve(**top_level or {})
        route.report = lambda until=lambda report: True: stored_report(
            stage.bridge, route.name, until
        )
        route.page = lambda: text_of(stage.admin(f"/routes/{route.name}")[1])
        route.looked_at = lambda: route.page() and route.report()  # The page checks the agent.
        return route

    return quiet


def clients(report):
    return [(one.version, one.calls, one.why) for one in report.clients]


def test_native_calls_and_cards_need_no_bridge(quiet):
    route = quiet(V0_3, V0_3)
    route.round_trip()
    assert route.fetch_card().status == 200

    report = route.looked_at()

    assert (report.verdict, report.clients, report.week.native) == ("not_needed", [], {"0.3": 1})


@pytest.mark.parametrize(("caller", "agent"), [(V1_0, V0_3), (V0_3, V1_0), (REST_1_0, V1_0)])
def test_a_translated_call_reaches_the_store_by_itself(quiet, caller, agent):
    route = quiet(caller, agent)
    route.round_trip()

    report = route.report(until=lambda report: report.week.calls)

    assert report.verdict == "needed"
    assert clients(report) == [(caller.version, 1, "needed translating")]


def test_a_stream_counts_and_names_its_client_while_it_is_open(quiet):
    route = quiet(V1_0, V0_3)
    call, request = route.open_stream()

    report = route.report(until=lambda report: report.open_calls)
    assert (report.verdict, clients(report)) == ("needed", [("1.0", 0, "needed translating")])

    request.finish_stream()
    call.events()
    assert route.report(until=lambda report: not report.open_calls).clients[0].calls == 1


def test_a_caller_who_is_refused_for_its_version_counts(quiet):
    route = quiet(V0_3, V1_0, versions=["1.0"])
    assert route.call().error().code == -32009

    report = route.looked_at()

    assert (report.verdict, report.health) == ("needed", "degraded")
    assert clients(report) == [("0.3", 1, "was refused for its version")]


def test_a_reply_that_had_to_be_repaired_counts(quiet):
    route = quiet(V0_3, V0_3)
    call, request = route.call(), route.agent.expect()
    foreign = {"task": V1_0.task("t", "completed", "pong")}
    request.respond(200, {"jsonrpc": "2.0", "id": request.body["id"], "result": foreign})
    assert call.answer() == "pong"

    assert clients(route.looked_at()) == [("0.3", 1, "needed more than the agent's own answer")]


@pytest.mark.parametrize(
    ("caller", "agent", "changes", "name", "headers", "verdict"),
    [
        (V1_0, V1_0, SECURED, "agent-card", {}, "not_needed"),
        (V1_0, V1_0, SECURED, "agent-card", GO, "needed"),
        (V1_0, V0_3, {}, "agent-card", {}, "needed"),
        (V0_3, V1_0, {}, "agent-card", {}, "needed"),
        (V0_3, V0_3, {}, "agent", {}, "needed"),
        (V0_3, V0_3, {"skills": [{"id": "sloppy"}]}, "agent-card", {}, "needed"),
    ],
)
def test_a_card_counts_if_the_agents_own_would_not_do(
    quiet, caller, agent, changes, name, headers, verdict
):
    route = quiet(caller, agent)
    route.agent.on_card = lambda request: request.respond(200, route.agent.card | changes)
    assert route.connect(route.http("GET", f"/.well-known/{name}.json", headers)).status == 200

    report = route.looked_at()

    assert report.verdict == verdict
    expected = [(caller.version, 0, 1)] * (verdict == "needed")
    assert [(one.version, one.calls, one.card_fetches) for one in report.clients] == expected


@pytest.mark.parametrize(
    ("url", "verdict"),
    [
        ("http://localhost:9999/rpc", "needed"),
        ("http://0.0.0.0/rpc", "needed"),
        ("http://[::1]:9999/rpc", "needed"),
        ("https://localhost.example/rpc", "not_needed"),
    ],
)
def test_a_card_counts_if_the_agents_own_would_send_the_caller_to_itself(quiet, url, verdict):
    route = quiet(V0_3, V0_3, top_level={"trusted_proxies": ["127.0.0.1"]})
    route.agent.on_card = lambda request: request.respond(200, V0_3.card("Agent", url))
    assert route.fetch_card({"X-Forwarded-For": "192.0.2.7"}).status == 200

    assert route.looked_at().verdict == verdict


def test_a_new_client_that_names_no_version_for_the_card_is_excused_by_its_calls(quiet):
    route = quiet(V0_3, V1_0)
    assert route.fetch_card().status == 200
    route.caller = V1_0
    route.round_trip()

    assert route.looked_at().verdict == "not_needed"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"auth": {"api_keys": {"ann": "sixteen-characters-or-more"}}}, "(auth)"),
        ({"agent": {"headers": {"X-Key": "k"}}}, "lends"),
        ({"ownership": "bridge", "caller_header": "X-Caller"}, "(ownership)"),
        ({"emulate": ["push"]}, "supplies push (emulate)"),
        ({"mend": True}, "(mend)"),
        ({"always_wait": True}, "(always_wait)"),
    ],
)
def test_a_route_on_which_the_bridge_does_more_than_translate_needs_it(quiet, settings, words):
    report = quiet(V1_0, V1_0, **settings).looked_at()

    assert report.verdict == "needed"
    assert words in report.reason


def test_a_client_is_named_by_its_verified_identity(stage):
    proxied = {"trusted_proxies": ["127.0.0.1"]}
    route = stage.route(caller_header="X-Caller", top_level=proxied)
    for program in ("app/1", "app/2"):
        route.round_trip(headers={"X-Caller": "reports", "User-Agent": program})

    report = stored_report(stage.bridge, route.name, lambda report: report.week.calls == 2)

    assert [(one.name, one.calls) for one in report.clients] == [("reports", 2)]


def test_an_agent_that_is_down_is_not_a_yes(quiet):
    route = quiet(V1_0, V1_0)
    route.agent.close()

    report = route.looked_at()

    assert (report.verdict, report.health) == ("unknown", "down")


def test_nor_is_a_proxy_with_no_agent_behind_it(quiet):
    route = quiet(V1_0, V1_0)
    route.agent.on_card = route.agent.on_call = lambda request: request.respond(503, b"")

    report = route.looked_at()

    assert (report.verdict, report.health) == ("unknown", "down")


def test_health_is_not_green_while_the_card_is_served_and_every_call_gets_503(quiet):
    route = quiet(V1_0, V1_0)
    route.agent.on_call = lambda request: request.respond(503, b"")
    assert route.call().status == 503

    report = route.looked_at()

    assert (report.verdict, report.health) == ("unknown", "failing")
    assert report.instances[0].check.problem == ""


def test_the_agents_refusals_are_failures(quiet):
    route = quiet(V1_0, V1_0)
    route.agent.on_call = lambda request: request.respond(429, b"")
    assert [route.call().status, route.call().status] == [429, 429]

    assert [(one.outcome, one.count) for one in route.looked_at().failures] == [("rate_limited", 2)]


def test_a_failed_webhook_is_a_failure_and_its_notification_needs_the_bridge(quiet):
    route, hook = quiet(V1_0, V0_3), quiet().agent
    hook.on_call = lambda request: request.respond(500, b"")
    body = route.body(configuration={"taskPushNotificationConfig": {"url": f"{hook.url}/hook"}})
    request = route.round_trip(body=body)
    task, relay = (
        request.reply()["result"],
        request.params["configuration"]["pushNotificationConfig"],
    )
    urlopen(relay["url"], json.dumps(task).encode(), timeout=10).close()

    report = route.report(until=lambda report: report.failures)

    (failure,) = report.failures
    assert (failure.is_webhook, failure.outcome, failure.task_id) == (True, "failed", task["id"])
    assert "500" in failure.error
    assert report.health == "degraded"
    assert "Live now: 1 webhook relay and 1 undelivered notification." in report.reason
    assert "webhook failed" in route.page()


def test_each_instance_has_its_state_and_its_live_tasks(stage):
    route, spare = stage.add_route(), Agent(V0_3)
    route.settings["upstream"] = [route.agent.url, {"url": spare.url, "weight": 0}]
    route.agent.open()
    stage.serve()
    call = route.call(body=route.body(configuration={"returnImmediately": True}))
    route.agent.expect().answer(state="working")
    assert call.status == 200

    page = text_of(stage.admin(f"/routes/{route.name}")[1])
    listed = reported(stage.bridge)[route.name]
    spare.close()

    assert "keeps each task on its instance" in listed["reason"]
    assert (listed["health"], listed["health_reason"][:6]) == ("degraded", "1 of 2")
    instances = [
        (one["weight"], one["live_tasks"], bool(one["problem"])) for one in listed["instances"]
    ]
    assert instances == [(1, 1, False), (0, 0, True)]
    assert re.search(f"Answers checked [^/]* 1 1 {spare.url} .*cannot be reached.* 0 0 ", page)


def test_an_upgraded_agent_is_not_a_yes_and_its_old_callers_are_listed(quiet):
    route = quiet(V0_3, V0_3, agent={"version": "auto", "endpoint": None})

    def answer(request):
        if request.body["method"] not in route.agent.speaker.methods.values():
            request.refuse(-32601, "Method not found")
        elif "message" in request.params:
            request.answer()
        else:
            request.refuse(-32001, "Task not found")

    route.agent.on_call = answer
    assert route.call().answer() == "pong"
    assert route.looked_at().verdict == "not_needed"

    route.agent.speaker = V1_0

    wait_until(lambda: route.looked_at().verdict != "not_needed", "the next check")
    report = route.report()
    assert "changed what it speaks" in report.reason
    assert clients(report) == [("0.3", 1, "speaks what the agent may no longer speak")]


def test_a_probe_that_names_a_route_follows_its_agent(stage):
    route = stage.add_route()
    stage.serve()
    path = f"/readyz?route={route.name}"
    assert [stage.admin(one)[0] for one in ("/readyz", path, "/readyz?route=no")] == [200, 503, 404]

    route.agent.open()
    wait_until(
        lambda: route.connect(f"GET {path} HTTP/1.0\r\n\r\n".encode()).status == 200, "ready"
    )

    route.agent.close()
    wait_until(lambda: stage.admin(path)[0] == 503, "unready")
    assert stage.admin("/healthz")[0] == 200


def test_the_report_has_the_documented_fields_and_no_others(quiet, stage):
    route = quiet(V1_0, V0_3)
    route.agent.on_call = lambda request: request.respond(429, b"")
    assert route.call().status == 429
    route.looked_at()
    docs = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    table = docs.partition("| Field | Holds |\n|---|---|\n")[2].partition("\n\n")[0]
    documented = {
        name: set(re.findall(r"`(\w+)`", holds))
        for names, holds in re.findall(r"\| (.*) \| (.*) \|", table)
        for name in re.findall(r"`(\w+)`", names)
    }

    listed = reported(stage.bridge)[route.name]

    assert set(listed) == set(documented)
    listed["periods"] = list(listed["periods"].values())
    for name, fields in documented.items():
        if fields:
            row = listed[name][0] if isinstance(listed[name], list) else listed[name]
            assert set(row) == fields, name
