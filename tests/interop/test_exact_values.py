"""Values that 0.3 has no place for, or that protobuf would round, sent with no SDK client."""

import pytest

from .harness.agents import route_url
from .harness.dialects import DIALECTS
from .harness.plain_http import rpc
from .harness.sdks import PYTHON_03_RPC, PYTHON_10_RPC, Pair

PARTS = {
    "text with a media type": {"text": "# Title", "mediaType": "text/markdown"},
    "null data": {"data": None},
    "empty text": {"text": ""},
    "an integer past 2^53": {"data": {"id": 9007199254740993}},
    "that integer as the whole data": {"data": 9007199254740993},
}


@pytest.mark.parametrize("part", PARTS.values(), ids=PARTS)
def test_a_part_comes_back_unchanged_from_the_python_03_agent(bridge, part):
    url = route_url(bridge, Pair(PYTHON_10_RPC, PYTHON_03_RPC))
    message = DIALECTS["1.0"].message([{"text": "start; echo; complete"}, part])
    reply = rpc(url, "SendMessage", {"message": message}, version="1.0")
    assert "result" in reply, reply
    [artifact] = reply["result"]["task"]["artifacts"]
    assert artifact["parts"] == [part]
