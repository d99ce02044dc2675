"""Each call leaves one line in the log."""

import pytest

from tests.faults.harness.speakers import REST_1_0, V0_3, V1_0
from tests.support.cards import card

TRACE_ID = "0123456789abcdef0123456789abcdef"
TRACE = {"traceparent": f"00-{TRACE_ID}-0123456789abcdef-01", "tracestate": "vendor=1"}


@pytest.mark.parametrize("caller", [V1_0, V0_3], ids=["translated", "pass-through"])
def test_a_trace_passes_through_and_its_id_is_in_the_one_line_of_the_call(stage, caller):
    route = stage.route(caller, V0_3)

    request = route.round_trip(headers=TRACE)

    assert {name: request.headers[name] for name in TRACE} == TRACE
    (line,) = route.logged_calls()
    expected = {"operation": "send", "caller_version": caller.version, "agent_version": "0.3"}
    assert line.items() >= (expected | {"outcome": "ok", "trace_id": TRACE_ID}).items()
    assert line["ms"] > 0


@pytest.mark.parametrize("speaker", [V1_0, V0_3], ids=["1.0 agent", "0.3 agent"])
@pytest.mark.parametrize("caller", [V1_0, V0_3, REST_1_0], ids=["1.0", "0.3", "1.0 REST"])
def test_the_line_names_the_bindings_and_the_task_that_the_call_made(stage, caller, speaker):
    route = stage.route(caller, speaker)

    sent = route.round_trip()
    call, streamed = route.open_stream()
    streamed.finish_stream()
    call.events()

    for line, request in zip(route.logged_calls(2), (sent, streamed), strict=True):
        assert (line["task_id"], line["context_id"]) == (request._task_id, "context-1")
        assert line["caller_binding"] == ("HTTP+JSON" if caller is REST_1_0 else "JSONRPC")
        assert line["agent_binding"] == "JSONRPC"


def test_a_failed_call_names_the_task_that_it_asked_for_at_a_bounded_length(stage):
    route = stage.route()

    route.call(body=route.body("get", id="t" * 5000))
    route.agent.expect().refuse(-32001, "No such task")

    (line,) = route.logged_calls()
    assert (line["outcome"], line["task_id"]) == ("task_not_found", "t" * 128)


def test_the_line_names_a_verified_caller_and_no_other(stage):
    trusting = {"trusted_proxies": ["127.0.0.1"]}
    route = stage.route(caller_header="X-User", top_level=trusting)

    route.round_trip(headers={"X-User": "reports"})
    route.round_trip(headers={"Authorization": "Bearer reports"})

    assert [line.get("caller") for line in route.logged_calls(2)] == ["reports", None]


def test_a_reply_that_cannot_be_read_still_names_its_task(stage):
    route = stage.route()

    route.call()
    request = route.agent.expect()
    reply = request.reply()
    reply["result"]["artifacts"][0]["parts"] = [{"kind": "file", "file": "a.pdf"}]
    request.respond(200, reply)

    (line,) = route.logged_calls()
    assert (line["outcome"], line["task_id"]) == ("invalid_agent_response", request._task_id)


def test_a_name_that_is_not_utf_8_loses_no_line(stage):
    route = stage.route(caller_header="X-User", top_level={"trusted_proxies": ["127.0.0.1"]})
    route.agent.answer_all()

    assert route.connect(route.request(headers={"X-User": "Zoe"}).replace(b"Zoe", b"Zo\xeb")).body

    assert route.logged_calls()[0]["caller"] == "Zo?"


def test_on_a_console_a_callers_id_stays_text(own_stage):
    route = own_stage.add_route()
    own_stage.configure(log={"format": "console"})

    with own_stage.bridge:
        assert route.call(body=route.body("get", id="\x1b[2J")).error()

    assert "task_id=\\x1b[2J" in own_stage.log and "\x1b" not in own_stage.log


def test_a_stream_has_one_line_however_many_events_it_has(stage):
    route = stage.route()
    call, request = route.open_stream()

    request.send(request.text_event("more") * 3)
    request.finish_stream()

    assert len(call.events()) == 4
    assert [line["operation"] for line in route.logged_calls()] == ["stream"]


@pytest.mark.parametrize("caller", [V1_0, V0_3], ids=["translated", "pass-through"])
def test_a_caller_who_hangs_up_right_after_the_end_of_a_stream_has_not_left(stage, caller):
    route = stage.route(caller, V0_3)

    for _ in range(30):
        call, request = route.open_stream()
        request.finish_stream()
        call.events()
        call.leave()

    assert {line["outcome"] for line in route.logged_calls(30)} == {"ok"}


def test_a_malformed_traceparent_gives_no_trace_id(stage):
    route = stage.route()

    route.round_trip(headers={"traceparent": "00-not-a-trace"})

    assert "trace_id" not in route.logged_calls()[0]


def test_the_line_of_the_last_call_is_written_before_the_process_ends(own_stage):
    route = own_stage.route(timeouts={"drain": 0.1})
    route.open_stream()

    assert own_stage.bridge.stop() == 0

    assert [line["operation"] for line in own_stage.logged("call")] == ["stream"]


async def test_the_debug_level_explains_discovery_and_each_plan(world, logs):
    agent = await world.agent("0.3")
    agent.pages = {"/.well-known/agent.json": card("1.0", agent.url)}
    caller = await world.bridge(f"{agent.url}/?key=hunter2", {"log": {"level": "debug"}})

    await caller.error("GetTask", id="t")

    steps = [line for line in logs if line["event"] == "discovery"]
    assert [(line["step"], line.get("version"), line["result"]) for line in steps[:4]] == [
        ("card", None, "none: it answers HTTP 404"),
        ("card", None, "found"),
        ("probe", "1.0", "other_version"),
        ("probe", "0.3", "expected_answer"),
    ]
    (plan,) = [line for line in logs if line["event"] == "plan"]
    assert plan.items() >= {"plan": "translate", "agent_version": "0.3", "task_id": "t"}.items()
    assert "hunter2" not in str(logs)


def test_a_plan_says_why_a_call_in_the_agents_version_is_translated(stage):
    for settings in ({}, {"mend": True}):
        stage.route(V0_3, V0_3, **settings).round_trip()

    assert [(line["plan"], line.get("reason")) for line in stage.logged("plan")] == [
        ("pass_through", None),
        ("translate", "the route has mend"),
    ]
