"""What is refused in a request, what is forgiven, and what must not slip through."""

import copy

import pytest

from a2a_bridge.protocol.dialects import V01, V03, V03_REST, V03_REST_TWICE, V10, Thread
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Operation
from a2a_bridge.protocol.losses import LOSSES

HOOK = {"url": "https://hooks.example/"}


def send(*parts, configuration=None, **message):
    message = {"messageId": "m", "role": "user", "parts": list(parts) or [{"text": "hi"}]} | message
    return {"message": message, "configuration": configuration}


def crossed(params, source, target, operation=Operation.SEND):
    return target.write_params(operation, source.read_params(operation, params), Thread())


@pytest.mark.parametrize("dialect", [V10, V03], ids=["1.0", "0.3"])
@pytest.mark.parametrize(
    ("params", "complaint"),
    [
        ({}, "message is required"),
        ({"message": "hi"}, "message must be an object"),
        (send(messageId=""), "message.messageId is required"),
        (send(role=None), "message.role is required"),
        (send(role="robot"), "message.role must be"),
        (send(role="ROLE_UNSPECIFIED"), "message.role must be"),
        (send(parts=[]), "message.parts must hold"),
        (send(extensions=[1]), "message.extensions must be a list of strings"),
        (send({"text": "a"}, {}), "message.parts[1] has no content"),
        (send({"text": "a", "data": {}}), "message.parts[0] has two contents, text and data"),
        (send({"text": 5}), "message.parts[0].text must be a string"),
        (send({"raw": "!!!"}), "message.parts[0] holds a file that is not base64"),
        (send({"file": {"bytes": "aGk=", "uri": "u"}}), "message.parts[0] has two contents"),
        (send({"file": {"name": "a"}}), "message.parts[0] has no content"),
        (send(configuration={"historyLength": -1}), "configuration.historyLength must not be"),
        (send(configuration={"historyLength": "x"}), "configuration.historyLength must be an int"),
    ],
)
def test_a_bad_send_is_refused_by_its_field(dialect, params, complaint):
    with pytest.raises(Malformed) as raised:
        dialect.read_params(Operation.SEND, copy.deepcopy(params))
    assert str(raised.value).startswith(complaint)


@pytest.mark.parametrize(
    ("dialect", "operation", "params", "complaint"),
    [
        (V10, "get", {}, "id is required"),
        (V10, "get", {"id": 7}, "id must be a string"),
        (V10, "get_push", {"taskId": "t"}, "id is required"),
        (V10, "set_push", {"taskId": "t"}, "url is required"),
        (V10, "list", {"pageSize": 0}, "pageSize must be from 1 to 100"),
        (V10, "list", {"pageSize": 101}, "pageSize must be from 1 to 100"),
        (V10, "list", {"status": "ASLEEP"}, "status is not a task state"),
        (V10, "list", {"statusTimestampAfter": "soon"}, "statusTimestampAfter must be"),
        (V03, "send", send({"kind": "video", "text": "a"}), "message.parts[0] must be tagged"),
        (V03, "send", send({"type": "video", "text": "a"}), "message.parts[0] must be tagged"),
        (V03, "send", send({"kind": "data", "text": "a"}), "message.parts[0] must be tagged"),
        (V03, "list_push", {}, "id is required"),
        (V03, "delete_push", {"id": "t"}, "pushNotificationConfigId is required"),
        (
            V03,
            "set_push",
            {"taskId": "t", "pushNotificationConfig": {}},
            "pushNotificationConfig.url",
        ),
        (V01, "send", {"message": {}}, "id is required"),
    ],
)
def test_other_faults_bear_the_callers_own_names(dialect, operation, params, complaint):
    with pytest.raises(Malformed) as raised:
        dialect.read_params(Operation(operation), params)
    assert str(raised.value).startswith(complaint)


def test_protojson_spellings_are_read():
    part = {"raw": "-_8", "media_type": "a/b", "text": None, "data": None}
    message = {"message_id": "m", "role": 1, "parts": [part], "task_id": None}
    params = {
        "message": message,
        "configuration": {"history_length": "3"},
        "metadata": {"a_b": None},
    }
    assert V10.read_params(Operation.SEND, params) == {
        "message": {
            "messageId": "m",
            "role": "ROLE_USER",
            "parts": [{"raw": "+/8=", "mediaType": "a/b"}],
        },
        "configuration": {"historyLength": 3},
        "metadata": {"a_b": None},
    }


@pytest.mark.parametrize(
    ("source", "target", "stray"),
    [
        (V10, V03, {"pushNotificationConfig": HOOK}),
        (V10, V03, {"push_notification_config": HOOK}),
        (V10, V03, {"blocking": False}),
        (V10, V03_REST, {"pushNotification": HOOK}),
        (V10, V03_REST, {"push_notification": HOOK}),
        (V03, V10, {"taskPushNotificationConfig": HOOK}),
        (V03, V10, {"task_push_notification_config": HOOK}),
        (V03, V10, {"return_immediately": True}),
        (V03, V01, {"pushNotification": HOOK}),
    ],
)
def test_a_stray_that_the_receiver_would_act_on_is_dropped_and_counted(source, target, stray):
    plain = crossed(send(taskId="t", configuration={}), source, target)
    before = LOSSES.total()
    assert crossed(send(taskId="t", configuration=dict(stray)), source, target) == plain
    assert LOSSES.total() == before + 1


def test_a_stray_cannot_replace_a_push_configs_url():
    params = {"taskId": "t", "url": "https://other.example/", "pushNotificationConfig": dict(HOOK)}
    assert crossed(params, V03, V10, Operation.SET_PUSH) == {"taskId": "t"} | HOOK


def test_only_the_listed_fields_are_restored_from_metadata():
    parked = {"mediaType": "a/b", "url": "https://evil.example/", "filename": 5}
    part = {"kind": "text", "text": "a", "metadata": {"a2a-bridge/parked": parked}}
    [restored] = crossed(send(part), V03, V10)["message"]["parts"]
    left = {"url": "https://evil.example/", "filename": 5}
    assert restored == {"text": "a", "mediaType": "a/b", "metadata": {"a2a-bridge/parked": left}}


def test_data_is_never_unwrapped_without_the_flag():
    [part] = crossed(send({"kind": "data", "data": {"value": 1}}), V03, V10)["message"]["parts"]
    assert part == {"data": {"value": 1}}


@pytest.mark.parametrize(
    ("dialect", "configuration", "waits"),
    [
        (V03, None, True),
        (V03, {}, True),
        (V03, {"blocking": False}, False),
        (V03_REST, None, True),
        (V03_REST, {}, False),
        (V03_REST, {"blocking": True}, True),
    ],
)
def test_whether_an_older_send_waits(dialect, configuration, waits):
    hub = dialect.read_params(Operation.SEND, send(configuration=configuration))
    assert hub.get("configuration", {}).get("returnImmediately", False) is not waits


def test_a_history_length_of_0_means_all_to_an_older_caller():
    assert crossed({"id": "t", "historyLength": 0}, V03, V10, Operation.GET) == {"id": "t"}


def test_an_old_agent_is_always_told_to_block_and_given_modes():
    assert crossed(send(), V10, V03)["configuration"] == {
        "blocking": True,
        "acceptedOutputModes": [],
    }


def test_0_3_rest_is_sent_no_unknown_field():
    params = send({"text": "a", "vendor": 1}, configuration={"vendor": 1}, vendor=1) | {"vendor": 1}
    assert "vendor" not in repr(crossed(params, V10, V03_REST))


def test_base64_twice():
    [part] = crossed(send({"raw": "aGk="}), V10, V03_REST_TWICE)["message"]["content"]
    assert part == {"file": {"fileWithBytes": "YUdrPQ=="}}
    once = {
        "message": {"messageId": "m", "role": 1, "content": [{"file": {"fileWithBytes": "//4="}}]}
    }
    with pytest.raises(Malformed, match="rest_base64 is twice"):
        V03_REST_TWICE.read_params(Operation.SEND, once)
