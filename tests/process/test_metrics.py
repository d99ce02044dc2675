"""The Prometheus metrics on the admin listener."""

from functools import partial

from tests.faults.harness.speakers import V0_3, V1_0
from tests.process.scraping import metric, samples

CALL_LABELS = ("route", "operation", "caller_version", "agent_version", "outcome")


def series(stage):
    return {(sample.name, *sample.labels.items()) for sample in samples(stage)}


def test_calls_are_counted_by_route_operation_versions_and_outcome(stage):
    new, old = stage.route(V1_0, V0_3), stage.route(V0_3, V1_0)
    new.round_trip()
    new.round_trip()
    old.round_trip("get")
    failed = old.call()
    old.agent.expect().reset()
    assert failed.status == 502

    counted = {
        tuple(sample.labels[name] for name in CALL_LABELS): sample.value
        for sample in samples(stage)
        if sample.name == "a2a_bridge_calls_total"
        and sample.labels["route"] in (new.name, old.name)
    }

    assert counted == {
        (new.name, "send", "1.0", "0.3", "ok"): 2,
        (old.name, "get", "0.3", "1.0", "ok"): 1,
        (old.name, "send", "0.3", "1.0", "agent_failed"): 1,
    }


def test_latency_is_a_histogram(stage):
    route = stage.route(timeouts={"reply": 0.15})
    call = route.call()
    assert call.status == 504

    latency = partial(metric, stage, route=route.name, operation="send")

    assert latency("call_seconds_bucket", le="0.1") == 0
    assert latency("call_seconds_bucket", le="+Inf") == latency("call_seconds_count") == 1
    assert 0.14 < latency("call_seconds_sum") < call.seconds


def test_open_streams_and_events_are_counted_across_a_reload(stage):
    route = stage.route()
    counted = partial(metric, stage, route=route.name)
    (finished, request), (left, _) = route.open_stream(), route.open_stream()
    stage.reload()
    assert (counted("open_streams"), counted("events_total")) == (2, 2)

    request.finish_stream()
    assert finished.events() == ["completed"]
    left.leave()
    route.logged_calls(2)

    assert (counted("open_streams"), counted("events_total")) == (0, 3)


def test_a_field_that_cannot_cross_is_counted(stage):
    route = stage.route(V1_0, V0_3)
    before = metric(stage, "lost_fields_total")
    stray = {"pushNotificationConfig": {"url": route.agent.url}}

    request = route.round_trip(body=route.body(configuration=stray))

    assert "pushNotificationConfig" not in request.params["configuration"]
    assert metric(stage, "lost_fields_total") == before + 1


def test_reloads_are_counted(stage):
    stage.route()
    before = metric(stage, "reloads_total", outcome="ok")

    stage.reload()

    assert metric(stage, "reloads_total", outcome="ok") == before + 1


def call_oddly(route, number):
    """Puts a new value in each place that a label could be taken from."""
    odd = f"odd{number}"
    route.agent.on_call = lambda request: request.refuse(number, odd)
    for request in (
        route.request(headers={"User-Agent": odd}),
        route.request(headers={"A2A-Version": f"{number}.{number}"}),
        route.request(body=route.body() | {"method": odd}),
        route.request(body=route.body(**{odd: 1}, configuration={odd: 1})),
        route.http("GET", f"/tasks/{odd}"),
        route.http("GET", f"-{odd}/"),
    ):
        assert route.connect(request).body


def test_odd_input_makes_no_new_series(stage):
    route = stage.route()
    call_oddly(route, 10)
    before = series(stage)

    for number in range(11, 16):
        call_oddly(route, number)

    assert series(stage) == before


def test_the_main_listener_shows_neither_metrics_nor_the_page(stage):
    route = stage.route()

    for path in (b"/metrics", b"/"):
        assert route.connect(b"GET %b HTTP/1.0\r\n\r\n" % path).status == 404
