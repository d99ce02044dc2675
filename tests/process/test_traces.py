"""Traces, as an OTLP receiver gets them from the real process."""

import asyncio
import subprocess
import sys
import time
import uuid

import pytest
from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from a2a_bridge.telemetry.traces import tracing
from tests.faults.harness.speakers import V0_3, V1_0
from tests.faults.harness.stage import Stage
from tests.support.otlp import Receiver
from tests.support.process import free_port
from tests.support.wire import V03

SECRET = "hunter2"


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def traced(receiver, tmp_path_factory):
    with Stage(tmp_path_factory.mktemp("traced")) as stage:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.http_url)
            patch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
            stage.route()
        yield stage


def tracer_of(service, receiver):
    provider = TracerProvider(resource=Resource({"service.name": service}), shutdown_on_exit=False)
    exporter = OTLPSpanExporter(f"{receiver.http_url}/v1/traces")
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider.get_tracer(service)


def new_trace(flags="01"):
    trace_id = uuid.uuid4().hex
    return trace_id, {"traceparent": f"00-{trace_id}-0123456789abcdef-{flags}"}


@pytest.mark.parametrize("caller", [V1_0, V0_3], ids=["translate", "pass_through"])
def test_one_trace_joins_caller_bridge_and_agent(traced, receiver, caller):
    route, headers = traced.route(caller, V0_3), {}

    with tracer_of("caller", receiver).start_as_current_span("ask") as asking:
        propagate.inject(headers)
        call = route.call(headers=headers)
        request = route.agent.expect()
        parent = propagate.extract(request.headers)
        with tracer_of("agent", receiver).start_as_current_span("work", parent):
            request.answer()
        assert call.answer() == "pong"

    trace_id = f"{asking.get_span_context().trace_id:032x}"
    children = {span.parent: span for span in receiver.trace(trace_id, 4)}
    chain = [children[""]]
    while chain[-1].id in children:
        chain.append(children[chain[-1].id])
    assert [(span.service, span.name, span.kind) for span in chain] == [
        ("caller", "ask", "INTERNAL"),
        ("a2a-bridge", f"send {route.name}", "SERVER"),
        ("a2a-bridge", "agent send", "CLIENT"),
        ("agent", "work", "INTERNAL"),
    ]
    attributes = chain[1].attributes
    assert attributes["a2a_bridge.plan"] == ("translate" if caller is V1_0 else "pass_through")
    assert attributes["a2a_bridge.task_id"] == route.logged_calls()[0]["task_id"]
    assert not any(span.has_failed for span in chain)


def test_the_reads_that_wait_for_a_task_are_children_of_the_call(traced, receiver):
    route, (trace_id, headers) = traced.route(), new_trace()

    call = route.call(headers=headers)
    route.agent.expect().answer(state="working")
    read = route.agent.expect()
    read.answer()
    assert call.answer() == "pong"

    spans = {span.name: span for span in receiver.trace(trace_id, 3)}
    assert spans["own get"].parent == spans["agent send"].parent == spans[f"send {route.name}"].id
    assert read.headers["traceparent"].startswith(f"00-{trace_id}-{spans['own get'].id}-")


def test_a_stream_has_one_child_that_counts_its_events(traced, receiver):
    route = traced.route()
    call, request = route.open_stream()
    request.send(request.text_event("more") * 3)
    request.finish_stream()
    call.events()

    # The caller gave no trace, so the log names the one that the bridge began.
    spans = {span.name: span for span in receiver.trace(route.logged_calls()[0]["trace_id"], 2)}
    assert spans[f"stream {route.name}"].parent == ""
    assert spans["agent stream"].attributes["a2a_bridge.events"] == 5


def test_a_failure_is_named_and_no_span_holds_content_or_a_credential(traced, receiver):
    route = traced.route(agent={"headers": {"X-Key": SECRET}, "endpoint": f"/rpc?code={SECRET}"})
    deeds = {
        "invalid_params": lambda request: request.refuse(-32602, f"Cannot do {SECRET}"),
        "invalid_agent_response": lambda request: request.respond(200, SECRET.encode()),
        "agent_failed": lambda request: request.reset(),
    }
    for kind, deed in deeds.items():
        trace_id, headers = new_trace()
        headers |= {"Authorization": f"Bearer {SECRET}", "baggage": f"user={SECRET}"}
        call = route.call(text=SECRET, headers=headers, query=f"?key={SECRET}")
        deed(route.agent.expect())
        assert call.error()

        spans = receiver.trace(trace_id, 2)
        assert [(one.has_failed, one.attributes["error.type"]) for one in spans] == [
            (True, kind)
        ] * 2
    assert SECRET not in str(receiver.exports)


async def test_each_try_at_a_webhook_is_a_child_of_the_agents_post(world, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.http_url)
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
    (agent, caller), webhook = await world.pair("0.3"), await world.webhook()
    agent.on["message/send"], webhook.statuses = V03.task("completed"), [500]
    push = {"taskPushNotificationConfig": {"url": f"{webhook.url}/{SECRET}", "token": SECRET}}
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "ping"}]}
    await caller.result("SendMessage", message=message, configuration=push)
    relay = agent.got("message/send")[0]["configuration"]["pushNotificationConfig"]["url"]
    trace_id, headers = new_trace()

    await world.caller(relay).http("POST", json=V03.task("completed"), headers=headers)

    spans = await asyncio.to_thread(receiver.trace, trace_id, 2)
    assert {(span.name, span.parent) for span in spans} == {("webhook r", "0123456789abcdef")}
    assert [(span.attributes["a2a_bridge.attempt"], span.has_failed) for span in spans] == [
        (1, True),
        (2, False),
    ]
    assert SECRET not in str(receiver.exports)


def test_a_trace_that_the_caller_does_not_sample_is_not_exported(traced, receiver):
    route, (unsampled, headers), (sampled, later) = traced.route(), new_trace("00"), new_trace()

    passed = route.round_trip(headers=headers).headers["traceparent"]
    route.round_trip(headers=later)

    receiver.trace(sampled, 2)
    assert passed.startswith(f"00-{unsampled}-") and passed.endswith("-00")
    assert unsampled not in {span.trace_id for span in receiver.spans}


def test_the_last_spans_leave_over_grpc_as_the_process_stops(own_stage, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.grpc_url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", " GRPC ")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "front-door")
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")
    trace_id, headers = new_trace()
    own_stage.route().round_trip(headers=headers)

    assert own_stage.bridge.stop() == 0

    assert {span.service for span in receiver.trace(trace_id, 2)} == {"front-door"}


def test_a_receiver_that_is_down_holds_up_neither_a_call_nor_the_stop(own_stage, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "60")
    own_stage.route().round_trip()

    began = time.monotonic()
    assert own_stage.bridge.stop() == 0
    assert time.monotonic() - began < 15


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({}, None),
        ({"OTEL_SERVICE_NAME": "only-a-name"}, None),
        ({"OTEL_TRACES_EXPORTER": "console", "OTEL_SDK_DISABLED": "True"}, None),
        ({"OTEL_TRACES_EXPORTER": "None", "OTEL_EXPORTER_OTLP_ENDPOINT": "http://[::1]:9"}, None),
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, "zipkin, which is not installed"),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "udp"}, "must be http"),
    ],
)
def test_variables_that_leave_traces_off(monkeypatch, logs, variables, complaint):
    for name, text in variables.items():
        monkeypatch.setenv(name, text)

    with tracing() as tracer:
        assert tracer is None

    assert complaint in logs[0]["error"] if complaint else logs == []


def test_without_the_extra_the_log_says_what_to_install(monkeypatch, logs):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)

    with tracing() as tracer:
        assert tracer is None

    assert "a2a-version-bridge[otel]" in logs[0]["event"]


def test_opentelemetry_is_not_imported_while_traces_are_off():
    command = [sys.executable, "-X", "importtime", "-m", "a2a_bridge", "demo"]

    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert "a2a_bridge.telemetry.traces" in imported
    assert "opentelemetry" not in imported
