"""There and back again, through the bytes of the other dialect, nothing changes."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.dialects import V01, V03, V03_REST, V03_REST_TWICE, V10, Thread
from a2a_bridge.protocol.hub import STATES, Operation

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
        Operation.GET, source.read_result(Operation.GET, sent(task), Thread())
    )


def send_as(target, source, params):
    hub = source.read_params(Operation.SEND, sent(params))
    return target.write_params(Operation.SEND, hub, Thread())


@quick
@given(a2a.tasks_1_0(vendorField=a2a.values))
def test_a_1_0_task_survives_0_3(task):
    assert task_as(V10, V03, task_as(V03, V10, task)) == task


@quick
@given(a2a.tasks_0_3(vendorField=a2a.values))
def test_a_0_3_task_survives_1_0(task):
    assert task_as(V03, V10, task_as(V10, V03, task)) == task


@quick
@given(a2a.tasks_1_0(), st.sampled_from([V03_REST, V03_REST_TWICE]))
def test_a_1_0_task_survives_0_3_rest(task, rest):
    assert task_as(V10, rest, task_as(rest, V10, task)) == task


@quick
@given(a2a.tasks_1_0(st.sampled_from(STATES_0_1), message_ids=False))
def test_a_1_0_task_survives_0_1(task):
    assert task_as(V10, V01, task_as(V01, V10, task)) == task


@quick
@given(a2a.messages_0_3(vendorField=a2a.values), st.booleans(), a2a.uris, a2a.maps)
def test_a_0_3_send_survives_1_0(message, blocking, modes, metadata):
    configuration = {"blocking": blocking, "acceptedOutputModes": modes}
    params = {"message": message, "configuration": configuration, "metadata": metadata}
    assert send_as(V03, V10, send_as(V10, V03, params)) == params


@quick
@given(a2a.messages(a2a.parts_1_0(), ["ROLE_USER"], {}), st.sampled_from([V03, V03_REST]))
def test_a_1_0_send_survives_0_3(message, older):
    params = {"message": message, "configuration": {"acceptedOutputModes": ["text/plain"]}}
    assert send_as(V10, older, send_as(older, V10, params)) == params
