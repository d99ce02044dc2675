"""There and back again, through the bytes of the other dialect, nothing changes."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.hub import STATES, Operation
from a2a_bridge.protocol.registry import REST_0_3_TWICE, V0_1, V0_3, V0_3_REST, V1_0

from . import strategies as a2a

quick = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
STATES_0_1 = sorted(STATES - {"TASK_STATE_REJECTED", "TASK_STATE_AUTH_REQUIRED"})


def sent(value):
    return jsontext.loads(jsontext.dumps(value))


def task_as(target, source, task):
    return target.write_result(
        Operation.GET, source.read_result(Operation.GET, sent(task), KnownIds())
    )


def send_as(target, source, params):
    hub = source.read_params(Operation.SEND, sent(params))
    return target.write_params(Operation.SEND, hub, KnownIds())


@quick
@given(a2a.tasks_1_0(vendorField=a2a.values))
def test_a_1_0_task_survives_0_3(task):
    assert task_as(V1_0, V0_3, task_as(V0_3, V1_0, task)) == task


@quick
@given(a2a.tasks_0_3(vendorField=a2a.values))
def test_a_0_3_task_survives_1_0(task):
    assert task_as(V0_3, V1_0, task_as(V1_0, V0_3, task)) == task


@quick
@given(a2a.tasks_1_0(), st.sampled_from([V0_3_REST, REST_0_3_TWICE.dialect]))
def test_a_1_0_task_survives_0_3_rest(task, rest):
    assert task_as(V1_0, rest, task_as(rest, V1_0, task)) == task


@quick
@given(a2a.tasks_1_0(st.sampled_from(STATES_0_1), message_ids=False))
def test_a_1_0_task_survives_0_1(task):
    assert task_as(V1_0, V0_1, task_as(V0_1, V1_0, task)) == task


@quick
@given(a2a.messages_0_3(vendorField=a2a.values), st.booleans(), a2a.uris, a2a.maps)
def test_a_0_3_send_survives_1_0(message, blocking, modes, metadata):
    configuration = {"blocking": blocking, "acceptedOutputModes": modes}
    params = {"message": message, "configuration": configuration, "metadata": metadata}
    assert send_as(V0_3, V1_0, send_as(V1_0, V0_3, params)) == params


@quick
@given(a2a.messages(a2a.parts_1_0(), ["ROLE_USER"], {}), st.sampled_from([V0_3, V0_3_REST]))
def test_a_1_0_send_survives_0_3(message, older):
    params = {"message": message, "configuration": {"acceptedOutputModes": ["text/plain"]}}
    assert send_as(V1_0, older, send_as(older, V1_0, params)) == params
