"""What a tap shows of a real process, and what it costs the calls."""

import json
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from a2a_bridge.cli import main
from a2a_bridge.edge.admin.tap.server import MAX_TAPS
from tests.faults.harness.connection import PATIENCE
from tests.faults.harness.speakers import REST_1_0, V0_3, V1_0
from tests.support.process import free_port, wait_until
from tests.support.tap import Tap

CONTENT, CREDENTIAL = "the merger is off", "hunter2hunter2"


@pytest.fixture
def tap_on(stage):
    with ExitStack() as stack:
        yield lambda route, **how: stack.enter_context(
            closing(Tap(stage.admin_port, route=route.name, **how))
        )
    wait_until(
        lambda: len(stage.logged("tap closed")) == len(stage.logged("tap opened")), "taps to close"
    )


def with_content(stage):
    return {"admin": {"listen": f"127.0.0.1:{stage.admin_port}", "tap_content": True}}


def by_name(steps):
    return {step["step"]: step for step in steps}


def test_a_translated_call_is_shown_on_both_sides(stage, tap_on):
    route = stage.route(REST_1_0, V0_3)
    tap = tap_on(route)

    route.round_trip(text=CONTENT)

    steps = by_name(tap.call())
    assert " ".join(steps) == "caller_request plan agent_request agent_reply caller_reply end"
    asked, passed = steps["caller_request"], steps["agent_request"]
    assert (asked["version"], asked["target"]) == ("1.0", f"POST /{route.name}/message:send")
    assert asked["body"]["message"]["parts"] == [{"text": "<string of 17>"}]
    assert (passed["version"], passed["body"]["method"]) == ("0.3", "message/send")
    assert passed["body"]["params"]["message"]["role"] == "user"
    assert steps["agent_reply"]["body"]["result"]["status"] == {"state": "completed"}
    assert steps["caller_reply"]["body"]["task"]["status"] == {"state": "TASK_STATE_COMPLETED"}
    assert steps["end"]["outcome"] == "ok"


@pytest.mark.parametrize("caller", [V1_0, V0_3], ids=["translated", "pass-through"])
def test_events_are_shown_while_their_stream_is_open(stage, tap_on, caller):
    route = stage.route(caller, V0_3)
    tap = tap_on(route)

    _, request = route.open_stream()

    steps = by_name(tap.step() for _ in range(6))
    assert steps["agent_event"]["body"]["result"]["status"] == {"state": "working"}
    assert caller.gist(steps["caller_event"]["body"]["result"]) == "working"
    request.finish_stream()
    assert [step["step"] for step in tap.call()] == ["agent_event", "caller_event", "end"]


def test_the_bridges_own_reads_are_marked(stage, tap_on):
    route = stage.route()
    tap = tap_on(route)

    route.call()
    route.agent.expect().answer(state="working")
    route.agent.expect().answer()

    requests = [step for step in tap.call() if step["step"] == "agent_request"]
    assert [(one["operation"], one.get("own")) for one in requests] == [
        ("send", None),
        ("get", True),
    ]


def telling_calls(route):
    """Calls that put content and credentials wherever they can go. Gives how many they are."""
    how = {"headers": {"Authorization": f"Bearer {CREDENTIAL}"}, "query": f"?key={CREDENTIAL}"}
    push = {"url": f"http://127.0.0.1:9/{CREDENTIAL}-hook", "token": f"push-{CREDENTIAL[::-1]}"}
    body = route.body(text=CONTENT, configuration={"taskPushNotificationConfig": push})
    body["params"]["message"]["metadata"] = {CONTENT: 1, "id": CONTENT.replace(" ", "-")}
    deeds = [
        lambda request: request.answer(CONTENT),
        lambda request: request.answer(CONTENT, state=CONTENT),
        lambda request: request.refuse(-32602, f"{CONTENT} {request.body} {CREDENTIAL}"),
        lambda request: request.refuse(-32603, f"Cannot use Bearer {CREDENTIAL[::-1]}"),
        lambda request: request.respond(500, json.dumps(request.body).encode()[:-1]),
    ]
    for number, deed in enumerate(deeds):
        body["params"]["message"]["messageId"] = f"m{number}"
        call = route.call(body=body, **how)
        deed(route.agent.expect())
        assert call.body
    return len(deeds)


@pytest.mark.parametrize("shows_content", [False, True])
def test_content_is_shown_only_if_allowed_and_credentials_never(stage, tap_on, shows_content):
    top_level = with_content(stage) if shows_content else {}
    route = stage.route(agent={"headers": {"X-Key": "lent-" + CREDENTIAL}}, top_level=top_level)
    tap = tap_on(route)

    shown = json.dumps([tap.call() for _ in range(telling_calls(route))])

    assert ("merger" in shown) is shows_content
    assert '"Authorization": "<hidden>"' in shown
    for secret in (CREDENTIAL, CREDENTIAL[::-1], "a2ahook"):
        assert secret not in shown


def test_a_reload_takes_content_from_a_tap_that_is_open(stage, tap_on):
    route = stage.route(top_level=with_content(stage))
    tap = tap_on(route)

    stage.serve()
    route.round_trip(text=CONTENT)

    assert CONTENT not in json.dumps(tap.call())


@pytest.mark.parametrize(
    "filters",
    [{"operation": "get"}, {"caller": "REPORTS/2 at 127"}, {"task": "task-1"}, {"failed": True}],
    ids=str,
)
def test_a_filter_gives_the_whole_of_the_calls_that_match(stage, tap_on, filters):
    route, other = stage.route(), stage.route()
    tap = tap_on(route, **filters)

    route.round_trip()
    for one in (other, route):
        call = one.call("get", headers={"User-Agent": "reports/2"})
        one.agent.expect().refuse(-32001, "No such task")
        assert call.error()

    steps = by_name(tap.call())
    assert " ".join(steps) == "caller_request plan agent_request agent_reply caller_error end"
    assert len({step["call"] for step in steps.values()}) == 1
    assert steps["caller_request"].items() >= {"route": route.name, "operation": "get"}.items()


def test_a_long_stream_that_fails_is_shown_by_its_two_ends(stage, tap_on):
    route = stage.route()
    tap = tap_on(route, failed=True)

    _, request = route.open_stream()
    request.send(request.text_event("more") * 100 + b"data: {broken\n\n")

    steps = tap.call()
    assert steps[0]["step"] == "caller_request"
    assert len(steps) == 20 and steps[4]["skipped"] > 150
    assert steps[-1]["outcome"] == "invalid_agent_response"


def test_a_stalled_tap_holds_up_no_call_and_is_told_what_it_missed(stage, tap_on):
    route = stage.route(top_level=with_content(stage))
    route.agent.answer_all()
    stalled, calls = tap_on(route), 100
    parts = [{"text": "x" * 1900}] * 100  # Together, the steps are many times what sockets hold.

    for _ in range(calls):
        body = route.body()
        body["params"]["message"]["parts"] = parts
        assert route.call(body=body).answer()

    begun = missed = 0
    while begun + missed < calls:
        step = stalled.step()
        begun, missed = begun + (step["step"] == "caller_request"), missed + step.get("calls", 0)
    assert missed > calls / 4 and begun + missed == calls


def test_odd_requests_get_the_same_answers_and_end_no_tap(stage, tap_on):
    route = stage.route(REST_1_0, V0_3)
    odd = {"X-Key": "ODD", "User-Agent": "ODD", "traceparent": "ODD"}
    requests = [
        route.http("GET", "/tasks/%ff?%ff=%ff&%ed%a0%80", odd),
        route.http("GET", "/%ff/tasks/%ff%00"),
        route.http("GET", "/agent/authenticatedExtendedCard"),
        route.http("GET", "/tasks/t", {"A2A-Version": "ODD", "A2A-Extensions": "ODD"}),
        route.http("POST", "/%ff", odd, b"ODD"),
        route.http("POST", "/message:send", body=b'{"message": {"taskId": "\\ud800"}}'),
        route.http("POST", "/message:send", body=b"[" * 150 + b"1e400" + b"]" * 150),
        route.http("POST", "/", body=b'{"jsonrpc": "2.0", "method": "GetTask", "params": [1]}'),
    ]
    route.agent.on_call = lambda request: request.refuse(-32001, "No such task")

    def statuses():
        return [route.connect(one.replace(b"ODD", b"\xff\xfe\xe9")).status for one in requests]

    untapped = statuses()
    lines = len(route.logged_calls(len(requests)))
    tap = tap_on(route)

    assert statuses() == untapped and 500 not in untapped
    assert all(tap.call() for _ in range(lines))
    route.logged_calls(2 * lines)


def test_what_a_tap_is_refused_for(stage, tap_on):
    route = stage.route()

    assert tap_on(route, headers={"Origin": "http://127.0.0.1"}).response.status == 403
    assert tap_on(route, colour="red").response.status == 400
    assert stage.admin("/tap")[0] == 405
    assert [tap_on(route).response.status for _ in range(MAX_TAPS + 1)][-2:] == [200, 503]


@pytest.mark.parametrize("form", [[], ["--side-by-side", "--headers"], ["--json"]], ids=str)
def test_the_command_prints_a_strangers_text_as_text(stage, form):
    route = stage.route(top_level=with_content(stage))
    command = [sys.executable, "-m", "a2a_bridge", "tap", "--config", stage.bridge.config_file]
    command += ["--route", route.name, "--count", "1", *form]
    steering = "\x1b[2J\x9b\u202e\n"

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tap:
        assert b"Content is shown" in tap.stderr.readline()
        route.call(body=route.body("get", id=steering))
        route.agent.expect().answer(steering)
        out = tap.communicate(timeout=PATIENCE)[0].decode()

    assert tap.returncode == 0
    assert all(line.isprintable() for line in out.split("\n"))
    assert "GetTask" in out and "tasks/get" in out and "[2J" in out
    if "--side-by-side" in form:
        (line,) = (line for line in out.splitlines() if "caller -> bridge" in line)
        assert "| bridge -> agent" in line


def test_the_command_says_why_it_cannot_tap(stage, tmp_path, capsys):
    route, config = stage.route(), tmp_path / "bridge.yaml"
    config.write_text("routes: [{name: a, upstream: 'http://127.0.0.1:9'}]")
    attempts = {
        "admin.listen: is required": ["--config", config],
        "is the bridge running?": ["--admin", free_port()],
        "is not the admin listener": ["--admin", stage.bridge.port],
        route.name: ["--admin", stage.admin_port, "--route", "misspelt"],
    }

    for words, flags in attempts.items():
        assert main(["tap", *map(str, flags)]) == 1
        assert words in capsys.readouterr().err
