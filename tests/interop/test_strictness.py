"""Without the bridge the two versions cannot talk, or the matrix would prove nothing."""

import pytest

from .harness.dialects import DIALECTS
from .harness.driver import SdkError
from .harness.plain_http import fetch, rpc
from .harness.sdks import (
    JS_10_REST,
    JS_10_RPC,
    NEW_TO_OLD,
    OLD_TO_NEW,
    PYTHON_10_REST,
    PYTHON_10_RPC,
    for_pairs,
)

METHOD_NOT_FOUND, VERSION_NOT_SUPPORTED = -32601, -32009


@for_pairs([pair for pair in NEW_TO_OLD + OLD_TO_NEW if pair.client.binding == pair.agent.binding])
def test_a_client_fails_on_an_agent_of_the_other_version(direct, pair):
    with pytest.raises(SdkError):
        direct(pair).send("say hello")


@pytest.mark.parametrize("agent", [PYTHON_10_RPC, JS_10_RPC], ids=str)
def test_a_10_agent_refuses_03_json_rpc(agent_url, agent):
    message = DIALECTS["0.3"].message([{"text": "say hello"}])
    reply = rpc(agent_url(agent), "message/send", {"message": message})
    assert reply["error"]["code"] in (METHOD_NOT_FOUND, VERSION_NOT_SUPPORTED)


@pytest.mark.parametrize("agent", [PYTHON_10_REST, JS_10_REST], ids=str)
def test_a_10_agent_refuses_03_http_json(agent_url, agent):
    status, reply = fetch(agent_url(agent) + "v1/tasks/any")
    assert status == 400
    assert "VERSION_NOT_SUPPORTED" in reply
