"""SIGTERM stops the bridge in good order."""

import signal
import time
from urllib.parse import urlsplit

from tests.faults.harness.agent import Agent
from tests.faults.harness.messages import whole
from tests.faults.harness.speakers import V0_3, V1_0
from tests.support.process import wait_until

PAIRINGS = [(V1_0, V0_3), (V0_3, V1_0), (V0_3, V0_3)]


def begin_to_stop(stage):
    assert stage.admin("/readyz")[0] == 200
    stage.bridge.process.send_signal(signal.SIGTERM)
    wait_until(lambda: stage.admin("/readyz")[0] == 503, "/readyz to fail")


def test_calls_under_way_finish_and_no_new_one_starts(own_stage):
    routes = [own_stage.route(*pairing, timeouts={"drain": 600}) for pairing in PAIRINGS]
    calls = [(route.call(), route.agent.expect()) for route in routes]
    streams = [route.open_stream() for route in routes]

    begin_to_stop(own_stage)

    late = routes[0].call()
    assert (late.status, late.headers["Retry-After"]) == (503, "1")
    assert own_stage.admin("/healthz")[0] == 200
    for call, request in calls:
        request.answer()
        assert call.answer() == "pong"
        assert call.headers["Connection"] == "close"
    for call, request in streams:
        request.finish_stream()
        assert call.events() == ["completed"]
    assert own_stage.bridge.process.wait(15) == 0


def test_the_relay_answers_and_delivers_throughout_a_drain(own_stage):
    route, webhook = own_stage.route(timeouts={"drain": 600}), Agent(V0_3)
    webhook.open()
    push = {"taskPushNotificationConfig": {"url": webhook.url}}
    call, request = route.call(body=route.body(configuration=push)), route.agent.expect()
    config = request.params["configuration"]["pushNotificationConfig"]
    headers = {"Host": "bridge.test", "X-A2A-Notification-Token": config["token"]}
    start = f"POST {urlsplit(config['url']).path} HTTP/1.1"

    begin_to_stop(own_stage)

    task = V0_3.tagged("task", V0_3.task("t", "working", "so far"))
    assert route.connect(whole(start, headers, task)).status == 200
    webhook.expect().respond(200, {})
    request.answer()
    assert call.answer() == "pong"
    assert own_stage.bridge.process.wait(15) == 0
    webhook.close()


def test_what_outlasts_the_drain_ends_with_an_error(own_stage):
    routes = [own_stage.route(*pairing) for pairing in PAIRINGS]
    patient = own_stage.route(top_level={"timeouts": {"drain": 0.5}}, timeouts={"drain": 600})
    spared, spared_request = patient.open_stream()
    calls = [(route.call(), route.agent.expect()) for route in routes]
    streams = [route.open_stream() for route in routes]
    stopped_at = time.monotonic()

    begin_to_stop(own_stage)

    for call, request in streams + calls:
        assert "timeouts.drain" in call.error().message
        assert time.monotonic() - stopped_at > 0.45
        assert request.is_dropped()
    assert {(call.status, "Retry-After" in call.headers) for call, _ in calls} == {(503, True)}
    spared_request.finish_stream()
    assert spared.events() == ["completed"]
    assert own_stage.bridge.process.wait(15) == 0


def test_neither_stalled_callers_nor_calls_from_before_a_reload_hold_up_the_stop(own_stage):
    route = own_stage.route(timeouts={"drain": 0.2})
    before_reload, _ = route.open_stream()
    own_stage.reload()
    route.connect(route.request()[:40])
    route.connect(route.request()[:-10])
    _, unread = route.open_stream()
    unread.send(unread.text_event("x" * 12 * 2**20))

    own_stage.bridge.process.send_signal(signal.SIGTERM)

    assert "timeouts.drain" in before_reload.error().message
    assert own_stage.bridge.process.wait(15) == 0
