import copy
import json

import pytest

import a2a_bridge
from a2a_bridge import TranslationError, translate
from a2a_bridge.cli import main

from ..support.callers import envelope
from ..support.cards import card
from ..support.wire import V01, V03, V10

BLOCKING = {"blocking": True, "acceptedOutputModes": []}
HOOK = {"id": "p", "url": "https://hooks.example/"}


def reply(result):
    return {"jsonrpc": "2.0", "id": 1, "result": result}


def test_the_public_surface():
    assert a2a_bridge.__all__ == [
        "ConfigError",
        "TranslationError",
        "create_app",
        "load_config",
        "translate",
    ]


@pytest.mark.parametrize(
    ("new", "old"),
    [
        (envelope("SubscribeToTask", {"id": "t"}), envelope("tasks/resubscribe", {"id": "t"})),
        (
            {"message": V10.message(), "configuration": {"acceptedOutputModes": []}},
            {"message": V03.message(), "configuration": BLOCKING},
        ),
        (reply({"task": V10.task()}), reply(V03.task())),
        (reply({"taskId": "t"} | HOOK), reply({"taskId": "t", "pushNotificationConfig": HOOK})),
        (reply({}), reply(None)),
        (V10.task(), V03.task()),
        (V10.message(), V03.message()),
        (V10.status("completed"), V03.status("completed", final=True)),
        (V10.chunk("a"), V03.chunk("a")),
    ],
)
def test_a_value_is_recognised_and_left_unchanged(new, old):
    before = copy.deepcopy([new, old])
    assert (translate(new, "0.3"), translate(old, "1.0")) == (old, new)
    assert translate(new, "1.0") == new
    assert [new, old] == before


@pytest.mark.parametrize(
    "params",
    [
        {"request": {"message_id": "m", "role": "ROLE_USER", "content": [{"text": "hi"}]}},
        {"message": V01.message() | {"messageId": "m"}},
    ],
)
def test_a_sends_params_in_a_rarer_shape(params):
    assert translate(params, "1.0") == {"message": V10.message()}


@pytest.mark.parametrize("context_field", ["sessionId", "contextId"])
def test_a_task_with_no_kind_and_no_content_is_not_taken_for_an_update(context_field):
    task = {"id": "t", context_field: "c", "status": {"state": "working"}}
    status = {"state": "TASK_STATE_WORKING"}

    assert translate(task, "1.0") == {"id": "t", "contextId": "c", "status": status}
    assert translate(task | {"final": False}, "1.0")["statusUpdate"]["status"] == status


def test_cards_errors_and_0_1():
    assert translate(card("0.3"), "1.0") == card("1.0")
    assert translate(card("1.0"), "0.3").items() >= card("0.3").items()
    error = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32001, "message": "Gone"}}
    assert translate(error, "1.0")["error"]["data"][0]["reason"] == "TASK_NOT_FOUND"
    sent = translate(envelope("tasks/send", V01.send()), "1.0")
    assert (sent["method"], sent["params"]["message"]["taskId"]) == ("SendMessage", "mine")


@pytest.mark.parametrize(
    ("value", "to", "complaint"),
    [
        (envelope("SendMessage", {"message": {}}), "0.3", "params.message.role is required"),
        (envelope("ListTasks", {}), "0.3", "A2A 0.3 has no list operation"),
        (envelope("vendor/ping", {}), "0.3", "method is not one that A2A defines"),
        ({"hello": 1}, "1.0", "is no task, message or update"),
        (V10.task(), "2.0", "not one of 1.0, 0.3"),
    ],
)
def test_what_cannot_be_translated_says_why(value, to, complaint):
    with pytest.raises(TranslationError, match=complaint):
        translate(value, to)


@pytest.fixture
def command(tmp_path, capsys):
    def command(content, to="1.0"):
        (tmp_path / "input").write_bytes(content)
        return main(["translate", "--to", to, str(tmp_path / "input")]), *capsys.readouterr()

    return command


def test_a_file_as_windows_saves_it(command):
    text = json.dumps(V03.task(metadata={"n": 2**70}), indent=2).replace("\n", "\r\n")
    code, out, _ = command(text.encode("utf-8-sig"))
    assert (code, json.loads(out)) == (0, V10.task(metadata={"n": 2**70}))


def test_a_transcript(command):
    events = [V03.task("working"), V03.status("completed", final=True)]
    text = ": hi\r\n\r\n" + "\r\n\r\n".join(f"data: {json.dumps(reply(event))}" for event in events)
    code, out, _ = command(text.encode())
    results = [
        json.loads(block.removeprefix("data: "))["result"] for block in out.split("\n\n")[:-1]
    ]
    assert (code, results) == (0, [{"task": V10.task("working")}, V10.status("completed")])


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{\n  "kind": "task",\n}', "trailing comma at line 3"),
        (b"", "is not JSON"),
        (f"data: {json.dumps(V03.task())}\n\ndata: {{cut".encode(), "event 2"),
    ],
)
def test_bad_input_exits_1_and_prints_nothing(command, content, complaint):
    code, out, err = command(content)
    assert (code, out) == (1, "")
    assert complaint in err


def test_what_could_not_cross_is_reported(command):
    _, _, err = command(json.dumps(envelope("GetTask", {"id": "t", "tenant": "a"})).encode(), "0.3")
    assert "could not cross: params.tenant" in err
