"""JSON may nest 200 levels deep."""

import pytest

from tests.faults.harness.messages import encode

too_deep = pytest.mark.parametrize("levels", [201, 100_000])


def nested(body, levels):
    """The body, with lists in place of the string "here"."""
    return encode(body).replace(b'"here"', b"[" * levels + b"]" * levels)


def test_deep_nesting_within_the_limit_passes(route):
    request = route.round_trip(body=nested(route.body(metadata={"deep": "here"}), 190))

    assert b"[" * 190 in encode(request.params["metadata"])


@too_deep
def test_a_request_nested_too_deep_is_refused(route, levels):
    call = route.call(body=nested(route.body(metadata={"deep": "here"}), levels))

    assert "200 levels" in call.error(call_id=None).message
    assert route.agent.requests == []


@too_deep
def test_a_reply_nested_too_deep_is_an_invalid_response(route, levels):
    call, request = route.call("get"), route.agent.expect()
    reply = request.reply()
    reply["result"]["metadata"] = {"deep": "here"}
    request.respond(200, nested(reply, levels))

    error = call.error()
    assert error.code == -32006
    assert "200 levels" in error.message
