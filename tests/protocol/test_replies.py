"""Replies are recognised by their shape, and their gaps are filled in the same way each time."""

import copy

import pytest

from a2a_bridge.protocol.bindings import Rest
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import Operation
from a2a_bridge.protocol.jsontext import loads
from a2a_bridge.protocol.registry import JSONRPC, V0_1, V0_3, V1_0, bindings_named

REST = bindings_named(Rest.name)
HUB_MESSAGE = {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"data": {"n": 1}}]}
HUB_TASK = {
    "id": "t",
    "contextId": "c",
    "status": {"state": "TASK_STATE_INPUT_REQUIRED", "message": HUB_MESSAGE},
}


def task(state, role="agent", part=None, **fields):
    message = {"messageId": "m", "role": role, "parts": [part or {"data": {"n": 1}}]}
    return {"id": "t", "contextId": "c", "status": {"state": state, "message": message}} | fields


def read(dialect, result, operation=Operation.GET):
    return dialect.read_result(operation, copy.deepcopy(result), KnownIds())


@pytest.mark.parametrize("claimed", [V1_0, V0_3], ids=["1.0", "0.3"])
@pytest.mark.parametrize(
    "result",
    [
        task("input-required", part={"kind": "data", "data": {"n": 1}}, kind="task"),
        task("input-required", part={"type": "data", "data": {"n": 1}, "text": None}),
        task("TASK_STATE_INPUT_REQUIRED", "ROLE_AGENT", kind="task"),
        task("INPUT_REQUIRED", "assistant"),
        task(6, 2),
        task("input_required", None, history=None, artifacts=None, metadata=None),
        task("input-required", contextId=None, context_id="c"),
        task("input-required", contextId=None, sessionId="c"),
        {"task": task("input-required", kind="task")},
        {"task": task("input-required"), "message": None},
        HUB_TASK
        | {
            "status": {
                "state": "TASK_STATE_INPUT_REQUIRED",
                "message": {"messageId": "m", "role": 2, "content": [{"data": {"data": {"n": 1}}}]},
            }
        },
    ],
)
def test_any_shape_under_any_name(claimed, result):
    assert read(claimed, result) == HUB_TASK


def test_missing_ids_are_derived_from_the_content():
    bare = {"status": {"state": "completed"}, "history": [{"parts": [{"text": "a"}]}]}
    bare["artifacts"] = [{"parts": [{"text": "same"}]}, {"parts": [{"text": "same"}]}]
    first = read(V0_3, bare)
    assert first == read(V0_3, bare)
    assert all([first["id"], first["contextId"], first["history"][0]["messageId"]])
    assert len({artifact["artifactId"] for artifact in first["artifacts"]}) == 2


def test_events_take_missing_ids_from_those_before_them():
    thread = KnownIds()
    V0_3.read_event(task("working"), thread)
    opening = V0_3.read_event({"artifact": {"parts": [{"text": "a"}]}}, thread).value
    more = V0_3.read_event({"artifact": {"parts": [{"text": "b"}]}, "append": True}, thread).value
    assert (more["taskId"], more["contextId"]) == ("t", "c")
    assert more["artifact"]["artifactId"] == opening["artifact"]["artifactId"]


def test_a_part_with_no_content_is_the_null_data_of_the_javascript_sdk():
    message = {"messageId": "m", "role": "ROLE_AGENT", "parts": [{}]}
    assert read(V1_0, {"message": message}, Operation.SEND).value["parts"] == [{"data": None}]


@pytest.mark.parametrize(
    ("result", "complaint"),
    [
        (None, "must be an object"),
        ({"answer": 42}, "is no task, message or update"),
        (task("asleep"), "status.state is not one that A2A defines"),
        (task("working", part={"video": "v"}), r"status.message.parts\[0\] has no content"),
        ({"message": HUB_MESSAGE}, "is not a task"),
    ],
)
def test_what_cannot_be_read_is_an_error(result, complaint):
    with pytest.raises(Malformed, match=complaint):
        read(V0_3, result)


def test_0_1_artifacts_are_joined_by_append_and_told_apart_otherwise():
    chunks = [("a", False), ("b", True), ("c", False)]
    artifacts = [{"index": 0, "append": more, "parts": [{"text": text}]} for text, more in chunks]
    first, second = read(V0_1, task("completed", artifacts=artifacts))["artifacts"]
    assert (first["parts"], second["parts"]) == ([{"text": "a"}, {"text": "b"}], [{"text": "c"}])
    assert first["artifactId"] != second["artifactId"]


def raised_by(binding, body, status=200):
    with pytest.raises(A2AError) as raised:
        binding.open_reply(body, status)
    return raised.value


def rpc_error(code, data=None):
    return {"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "no", "data": data}}


@pytest.mark.parametrize("middle", [JSONRPC["1.0"], REST["1.0"], REST["0.3"]])
@pytest.mark.parametrize("code", [-32001, -32602, -32050])
@pytest.mark.parametrize("data", [{"shelf": 9}, "text", [{"loc": ["id"]}], 0])
def test_code_message_and_data_survive_any_error_form(middle, code, data):
    status, body = middle.error(1, raised_by(JSONRPC["0.3"], rpc_error(code, data)))
    back = JSONRPC["0.3"].error(1, raised_by(middle, loads(body), status))
    as_object = {dict: data, list: {"details": data}}.get(type(data), {"value": data})
    assert loads(back[1]) == rpc_error(code, as_object)


def test_1_0_callers_always_get_an_error_info():
    written = V1_0.write_error(raised_by(JSONRPC["0.3"], rpc_error(-32002)))
    info = {"reason": "TASK_NOT_CANCELABLE", "domain": "a2a-protocol.org"}
    assert written["data"] == [{"@type": "type.googleapis.com/google.rpc.ErrorInfo"} | info]


@pytest.mark.parametrize(("status", "code"), [(404, -32001), (409, -32002), (422, -32602)])
def test_the_status_names_a_0_3_rest_error_that_has_no_code(status, code):
    assert raised_by(REST["0.3"], {"message": "no"}, status).code == code


def test_codes_that_meant_something_else_in_0_1():
    assert raised_by(JSONRPC["0.1"], rpc_error(-32006)).code == -32004
    assert raised_by(JSONRPC["0.1"], rpc_error(-32007)).status == 401
    assert V0_1.write_error(raised_by(JSONRPC["1.0"], rpc_error(-32006)))["code"] == -32603


def test_an_id_can_be_derived_from_content_that_holds_a_long_integer():
    def id_for(number):
        message = {"role": "agent", "parts": [{"data": {"n": number}}]}
        return read(V0_3, message, Operation.SEND).value["messageId"]

    assert id_for(2**70) == id_for(2**70) != id_for(2**70 + 1)


@pytest.mark.parametrize("dialect", [V0_1, REST["0.3"].dialect], ids=["0.1", "0.3-rest"])
def test_a_parked_list_of_the_wrong_type_stays_in_the_metadata(dialect):
    metadata = {"a2a-bridge/parked": {"extensions": [1], "referenceTaskIds": [2]}}
    message = HUB_MESSAGE | {"parts": [{"text": "hi"}], "metadata": metadata}

    assert read(dialect, message, Operation.SEND).value == message
