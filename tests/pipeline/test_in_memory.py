"""The pipeline needs no socket: any edge and any transport will do."""

import json
import socket

import pytest

from a2a_bridge.pipeline.handle import handle

from ..support.wire import V03, V10
from .in_memory import MemoryEdge, MemoryTransport, envelope, open_route


@pytest.fixture
def agent():
    return MemoryTransport()


@pytest.fixture
async def call(tmp_path, agent, monkeypatch):
    """Makes a call, and returns its edge and its record."""
    records = []
    route, state = await open_route(tmp_path, agent, records.append)

    async def call(method, **params):
        edge = MemoryEdge(route, method, **params)
        with monkeypatch.context() as patched:
            patched.setattr(socket, "socket", None)
            await handle(route, edge)
        route.recorder.flush()
        assert (route.exchanges, route.stats.open_streams) == (set(), 0)
        return edge, records.pop()

    yield call
    await state.close()


async def test_a_translated_call(call, agent):
    agent.on["message/send"] = V03.task()

    edge, record = await call("SendMessage", message=V10.message())

    assert json.loads(agent.sent[0])["params"]["message"] == V03.message()
    assert edge.results == [{"task": V10.task()}]
    assert edge.steps == ["headers", "body"]  # The caller is known before its body is read.
    assert (record.operation, record.outcome, record.crosses_bindings) == ("send", "ok", True)


async def test_a_call_that_passes_through(call, agent):
    agent.on["message/send"] = V03.task()

    edge, record = await call("message/send", message=V03.message())

    assert (agent.sent, edge.received) == ([edge.body], [envelope({"id": 7}, result=V03.task())])
    assert (record.operation, record.outcome, record.crosses_bindings) == ("send", "ok", False)


async def test_a_stream(call, agent):
    agent.on["message/stream"] = [V03.chunk("a", False), V03.status("completed", final=True)]

    edge, record = await call("SendStreamingMessage", message=V10.message())

    opening = {"task": V10.task("working")}
    assert edge.results == [opening, V10.chunk("a", False), V10.status("completed")]
    assert (edge.steps[2:], record.outcome) == (["stream", "end"], "ok")


@pytest.mark.parametrize("method", ["GetTask", "tasks/get"])
async def test_both_plans_share_their_errors_and_their_record(call, method):
    edge, record = await call(method, id="t")

    assert ([error.code for error in edge.received], record.outcome) == ([-32001], "task_not_found")
