import pytest

from a2a_bridge import load_config
from a2a_bridge.config import ConfigError


def route(upstream, **keys):
    return load_config({"routes": [{"name": "r", "upstream": upstream} | keys]}).routes[0]


def test_instances_are_read_as_people_type_them():
    read = route([" http://a:1 ", {" URL": "http://b/x?key=secret", "Weight": "0"}]).instances
    assert [(one.display_url, one.weight) for one in read] == [("http://a:1", 1), ("http://b/x", 0)]


@pytest.mark.parametrize(
    ("upstream", "fault"),
    [
        ([], "upstream: must have an instance whose weight is above 0"),
        ([{"url": "http://a", "weight": 0}], "upstream: must have an instance whose weight"),
        (["http://a", "http://a/"], "upstream: lists http://a twice"),
        (["http://a", "b:1"], "upstream[1].url: must be a URL that starts with http"),
        ([{"url": "http://a", "weight": -1}], "upstream[0].weight: must be greater than or equal"),
        (
            [{"url": "http://a", "wieght": 1}],
            "wieght: is not a known key here; did you mean weight?",
        ),
        ({"url": "http://a"}, "upstream: must be a URL, or a list of instances"),
    ],
)
def test_a_fault_is_named_once(upstream, fault):
    with pytest.raises(ConfigError) as raised:
        route(upstream)
    [line] = raised.value.faults
    assert fault in line


def test_one_endpoint_cannot_stand_for_several_instances():
    assert route(["http://a", "http://b"], agent={"endpoint": "/rpc"})
    with pytest.raises(ConfigError, match=r"agent\.endpoint must be a path"):
        route(["http://a", "http://b"], agent={"endpoint": "http://a/rpc"})
