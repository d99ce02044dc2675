"""What is refused in a request, what is forgiven, and what must not slip through."""

import copy

import pytest

from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Operation
from a2a_bridge.protocol.losses import LOSSES
from a2a_bridge.protocol.registry import REST_0_3_TWICE, V0_1, V0_3, V0_3_REST, V1_0

HOOK = {"url": "https://hooks.example/"}


def send(*parts, configuration=None, **message):
    message = {"messageId": "m", "role": "user", "parts": list(parts) or [{"text": "hi"}]} | message
    return {"message": message, "configuration": configuration}


def crossed(params, source, target, operation=Operation.SEND):
    return target.write_params(operation, source.read_params(operation, params), KnownIds())


@pytest.mark.parametrize("dialect", [V1_0, V0_3], ids=["1.0", "0.3"])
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
        (V1_0, "get", {}, "id is required"),
        (V1_0, "get", {"id": 7}, "id must be a string"),
        (V1_0, "get_push", {"taskId": "t"}, "id is required"),
        (V1_0, "set_push", {"taskId": "t"}, "url is required"),
        (V1_0, "list", {"pageSize": 0}, "pageSize must be from 1 to 100"),
        (V1_0, "list", {"pageSize": 101}, "pageSize must be from 1 to 100"),
        (V1_0, "list", {"status": "ASLEEP"}, "status is not a task state"),
        (V1_0, "list", {"statusTimestampAfter": "soon"}, "statusTimestampAfter must be"),
        (V0_3, "send", send({"kind": "video", "text": "a"}), "message.parts[0] must be tagged"),
        (V0_3, "send", send({"type": "video", "text": "a"}), "message.parts[0] must be tagged"),
        (V0_3, "send", send({"kind": "data", "text": "a"}), "message.parts[0] must be tagged"),
        (V0_3, "list_push", {}, "id is required"),
        (V0_3, "delete_push", {"id": "t"}, "pushNotificationConfigId is required"),
        (
            V0_3,
            "set_push",
            {"taskId": "t", "pushNotificationConfig": {}},
            "pushNotificationConfig.url",
        ),
        (V0_1, "send", {"message": {}}, "id is required"),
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
    assert V1_0.read_params(Operation.SEND, params) == {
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
        (V1_0, V0_3, {"pushNotificationConfig": HOOK}),
        (V1_0, V0_3, {"push_notification_config": HOOK}),
        (V1_0, V0_3, {"blocking": False}),
        (V1_0, V0_3_REST, {"pushNotification": HOOK}),
        (V1_0, V0_3_REST, {"push_notification": HOOK}),
        (V0_3, V1_0, {"taskPushNotificationConfig": HOOK}),
        (V0_3, V1_0, {"task_push_notification_config": HOOK}),
        (V0_3, V1_0, {"return_immediately": True}),
        (V0_3, V0_1, {"pushNotification": HOOK}),
    ],
)
def test_a_stray_that_the_receiver_would_act_on_is_dropped_and_counted(source, target, stray):
    plain = crossed(send(taskId="t", configuration={}), source, target)
    before = LOSSES.total()
    assert crossed(send(taskId="t", configuration=dict(stray)), source, target) == plain
    assert LOSSES.total() == before + 1


def test_a_stray_cannot_replace_a_push_configs_url():
    params = {"taskId": "t", "url": "https://other.example/", "pushNotificationConfig": dict(HOOK)}
    assert crossed(params, V0_3, V1_0, Operation.SET_PUSH) == {"taskId": "t"} | HOOK


def test_only_the_listed_fields_are_restored_from_metadata():
    parked = {"mediaType": "a/b", "url": "https://evil.example/", "filename": 5}
    part = {"kind": "text", "text": "a", "metadata": {"a2a-bridge/parked": parked}}
    [restored] = crossed(send(part), V0_3, V1_0)["message"]["parts"]
    left = {"url": "https://evil.example/", "filename": 5}
    assert restored == {"text": "a", "mediaType": "a/b", "metadata": {"a2a-bridge/parked": left}}


def test_data_is_never_unwrapped_without_the_flag():
    [part] = crossed(send({"kind": "data", "data": {"value": 1}}), V0_3, V1_0)["message"]["parts"]
    assert part == {"data": {"value": 1}}


@pytest.mark.parametrize(
    ("dialect", "configuration", "waits"),
    [
        (V0_3, None, True),
        (V0_3, {}, True),
        (V0_3, {"blocking": False}, False),
        (V0_3_REST, None, True),
        (V0_3_REST, {}, False),
        (V0_3_REST, {"blocking": True}, True),
    ],
)
def test_whether_an_older_send_waits(dialect, configuration, waits):
    hub = dialect.read_params(Operation.SEND, send(configuration=configuration))
    assert hub.get("configuration", {}).get("returnImmediately", False) is not waits


def test_a_history_length_of_0_means_all_to_an_older_caller():
    assert crossed({"id": "t", "historyLength": 0}, V0_3, V1_0, Operation.GET) == {"id": "t"}


def test_an_old_agent_is_always_told_to_block_and_given_modes():
    assert crossed(send(), V1_0, V0_3)["configuration"] == {
        "blocking": True,
        "acceptedOutputModes": [],
    }


def test_0_3_rest_is_sent_no_unknown_field():
    params = send({"text": "a", "vendor": 1}, configuration={"vendor": 1}, vendor=1) | {"vendor": 1}
    assert "vendor" not in repr(crossed(params, V1_0, V0_3_REST))


def test_base64_twice():
    [part] = crossed(send({"raw": "aGk="}), V1_0, REST_0_3_TWICE.dialect)["message"]["content"]
    assert part == {"file": {"fileWithBytes": "YUdrPQ=="}}
    once = {
        "message": {"messageId": "m", "role": 1, "content": [{"file": {"fileWithBytes": "//4="}}]}
    }
    with pytest.raises(Malformed, match="rest_base64 is twice"):
        REST_0_3_TWICE.dialect.read_params(Operation.SEND, once)
