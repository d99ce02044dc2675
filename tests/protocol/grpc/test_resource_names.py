"""The hub's values through each version's dialect, its gRPC messages and back."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.bindings.grpc import resource_names
from a2a_bridge.protocol.bindings.grpc.messages import decode, encode
from a2a_bridge.protocol.bindings.grpc.methods import METHODS
from a2a_bridge.protocol.cards import Interface, combined_card, read_card, v1_card
from a2a_bridge.protocol.cards.writing import with_bare_scopes
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Operation
from a2a_bridge.protocol.losses import LOSSES
from a2a_bridge.protocol.registry import REST_0_3_TWICE, V0_3_REST, bindings_named

from ...support.cards import SECURED_0_3
from .. import strategies as a2a
from ..test_round_trips import quick

V03_REST_TWICE = REST_0_3_TWICE.dialect
BINDING = bindings_named("GRPC")["0.3"]
OLD = METHODS["0.3"]
HOOK = {"url": "https://hook"}
CONFIG = {"taskId": "t", "id": "c", "token": "k", "authentication": {"scheme": "Bearer"}} | HOOK
MESSAGE = {"messageId": "m", "role": "ROLE_USER", "parts": [{"raw": "AP8="}, {"data": None}]}
NAME = "tasks/t/pushNotificationConfigs/"


def write_request(operation, params, dialect=V03_REST_TWICE):
    written = dialect.write_params(operation, copy.deepcopy(params), KnownIds())
    return encode(resource_names.request_to_proto(operation, written), OLD[operation].request_type)


def read_request(operation, data):
    return V03_REST_TWICE.read_params(operation, BINDING.parse_request(data, operation))


def read_fields(operation, **fields):
    return read_request(operation, OLD[operation].request_type(**fields).SerializeToString())


def write_result(operation, result, dialect=V03_REST_TWICE):
    written = dialect.write_result(operation, copy.deepcopy(result))
    return encode(resource_names.result_to_proto(operation, written), OLD[operation].response_type)


def read_result(operation, data, dialect=V03_REST_TWICE):
    return dialect.read_result(operation, BINDING.parse_reply(data, operation), KnownIds())


@pytest.mark.parametrize(
    ("operation", "params", "fields"),
    [
        (Operation.GET, {"id": "t", "historyLength": 2}, {"name": "tasks/t"}),
        (Operation.CANCEL, {"id": "None"}, {"name": "tasks/None"}),
        (Operation.SUBSCRIBE, {"id": "é %2F"}, {"name": "tasks/é %2F"}),
        (Operation.SET_PUSH, CONFIG, {"parent": "tasks/t", "config_id": "c"}),
        (Operation.SET_PUSH, {"taskId": "t"} | HOOK, {"config_id": ""}),
        (Operation.GET_PUSH, {"taskId": "t", "id": "c"}, {"name": NAME + "c"}),
        (Operation.DELETE_PUSH, {"taskId": "t", "id": "c"}, {"name": NAME + "c"}),
        (Operation.LIST_PUSH, {"taskId": "t"}, {"parent": "tasks/t"}),
        (Operation.EXTENDED_CARD, {}, {}),
        (Operation.SEND, {"message": MESSAGE, "configuration": {}}, {}),
        (Operation.STREAM, {"message": MESSAGE, "configuration": {"returnImmediately": True}}, {}),
    ],
)
def test_a_request_survives(operation, params, fields):
    before = LOSSES.total()
    data = write_request(operation, params)
    message = OLD[operation].request_type.FromString(data)
    assert {name: getattr(message, name) for name in fields} == fields
    assert read_request(operation, data) == params
    assert LOSSES.total() == before


@pytest.mark.parametrize(("dialect", "held"), [(V0_3_REST, b"\0\xff"), (V03_REST_TWICE, b"AP8=")])
def test_the_dialect_decides_whether_a_file_is_base64_text(dialect, held):
    data = write_request(Operation.SEND, {"message": MESSAGE}, dialect)
    request = OLD[Operation.SEND].request_type.FromString(data)
    assert request.request.content[0].file.file_with_bytes == held
    assert request.configuration.blocking


@quick
@given(a2a.tasks_1_0(), st.sampled_from([V0_3_REST, V03_REST_TWICE]))
def test_a_task_survives_or_is_refused_for_its_numbers(task, dialect):
    try:
        back = read_result(Operation.GET, write_result(Operation.GET, task, dialect), dialect)
    except Malformed as fault:
        assert "cannot carry exactly" in fault.problem
    else:
        kind = METHODS["1.0"][Operation.GET].response_type
        expected = decode(encode(task, kind), kind)
        assert jsontext.canonical(decode(encode(back, kind), kind)) == jsontext.canonical(expected)


def test_push_configs_survive():
    page = {"configs": [CONFIG], "nextPageToken": "n"}
    for operation, result in ((Operation.GET_PUSH, CONFIG), (Operation.LIST_PUSH, page)):
        assert read_result(operation, write_result(operation, result)) == result
    assert write_result(Operation.DELETE_PUSH, None) == b""
    unnamed = write_result(Operation.SET_PUSH, {"taskId": "t"} | HOOK)
    assert OLD[Operation.SET_PUSH].response_type.FromString(unnamed).name == NAME + "t"


@pytest.mark.parametrize("word", ["None", "undefined", ""])
def test_a_word_for_absent_is_absent(word):
    assert read_fields(Operation.GET_PUSH, name=NAME + word) == {"taskId": "t", "id": "t"}
    config = {"name": NAME + word, "push_notification_config": HOOK}
    created = read_fields(Operation.SET_PUSH, parent="tasks/t", config_id=word, config=config)
    assert created == {"taskId": "t"} | HOOK
    reply = OLD[Operation.GET_PUSH].response_type(**config).SerializeToString()
    assert read_result(Operation.GET_PUSH, reply) == created


def test_an_undefined_media_type_is_absent_but_users_data_is_left_alone():
    file = {"file": {"fileWithUri": "u", "mimeType": "undefined"}}
    message = {"messageId": "m", "role": "ROLE_USER", "content": [file]}
    data = encode({"message": message}, OLD[Operation.SEND].request_type)
    assert read_request(Operation.SEND, data)["message"]["parts"] == [{"url": "u"}]
    task = {"id": "t", "status": {"message": message}, "history": [message]}
    task |= {"artifacts": [{"parts": [file]}], "metadata": {"parts": [file]}}
    data = encode({"task": task}, OLD[Operation.STREAM].response_type)
    read = read_result(Operation.STREAM, data).value
    assert read.pop("metadata") == {"parts": [file]}
    assert "undefined" not in str(read)


def test_a_callers_id_keeps_its_slash_and_an_agent_is_never_sent_one():
    assert read_fields(Operation.GET, name="tasks/a/b") == {"id": "a/b"}
    address = read_fields(Operation.DELETE_PUSH, name="tasks/a/b/pushNotificationConfigs/c/d")
    assert address == {"taskId": "a/b", "id": "c/d"}
    with pytest.raises(Malformed, match="id holds a slash"):
        write_request(Operation.CANCEL, {"id": "a/b"})


@pytest.mark.parametrize("name", ["", "t", "tasks/"])
def test_a_bare_id_is_refused(name):
    with pytest.raises(Malformed, match="name must begin with tasks/"):
        read_fields(Operation.GET, name=name)


@pytest.mark.parametrize("dialect", [V0_3_REST, V03_REST_TWICE])
@pytest.mark.parametrize("form", [dict, with_bare_scopes])
def test_the_extended_card_keeps_its_security(dialect, form):
    given = copy.deepcopy(SECURED_0_3)
    given["skills"] = [{"id": "s", "name": "s", "security": given["security"]}]
    source, interfaces = read_card(given), [Interface("bridge:1", "GRPC", "0.3")]
    combined = form(combined_card(source, interfaces))
    before = LOSSES.total()
    data = write_result(Operation.EXTENDED_CARD, combined, dialect)
    assert LOSSES.total() == before
    back = read_card(read_result(Operation.EXTENDED_CARD, data))
    assert back.interfaces == interfaces
    assert back.requirements
    kind = METHODS["1.0"][Operation.EXTENDED_CARD].response_type
    written = [kind.FromString(encode(v1_card(one, interfaces), kind)) for one in (back, source)]
    assert written[0] == written[1]
