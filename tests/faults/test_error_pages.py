"""What load balancers and frameworks answer in the agent's place."""

import pytest

from tests.faults.harness.speakers import REST_0_3, REST_1_0, V0_3, V1_0

HTML = {"Content-Type": "text/html"}


def page(route):
    return f"<html><h1>Trouble</h1>The server at {route.agent.url} is unwell</html>".encode()


@pytest.mark.parametrize("operation", ["send", "stream"])
@pytest.mark.parametrize(("sent", "passed"), [(500, 502), (503, 503), (504, 504)])
def test_an_html_error_becomes_an_a2a_error(route, operation, sent, passed):
    call = route.call(operation)
    route.agent.expect().respond(sent, page(route), HTML)

    assert call.error()[:2] == (passed, -32603)
    assert len(route.agent.requests) == 1


@pytest.mark.parametrize("operation", ["send", "stream"])
def test_html_that_claims_success_is_an_invalid_response(route, operation):
    call = route.call(operation)
    route.agent.expect().respond(200, page(route), HTML)

    assert call.error().code == -32006


def test_a_refusals_page_shows_no_address(route):
    call = route.call()
    route.agent.expect().respond(403, page(route), HTML)

    assert call.error().status == 403


def test_a_bare_404_is_no_reason_to_send_to_the_same_place_again(route):
    call = route.call()
    route.agent.expect().respond(404, b"<html>Not here</html>", HTML)

    assert call.status in (404, 502)
    assert len(route.agent.requests) == 1


@pytest.mark.parametrize(
    ("status", "name", "value"),
    [(401, "WWW-Authenticate", "Bearer"), (403, "X-Reason", "plan"), (429, "Retry-After", "17")],
)
def test_a_denial_passes_with_its_headers(route, status, name, value):
    call = route.call()
    route.agent.expect().respond(status, b"<html>No</html>", HTML | {name: value})

    assert (call.status, call.headers[name]) == (status, value)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_neither_followed_nor_passed_on(route, status):
    call = route.call()
    route.agent.expect().respond(status, b"", {"Location": f"{route.agent.url}/moved"})

    assert call.error()[:2] == (502, -32603)
    assert len(route.agent.requests) == 1


def test_a_card_is_not_fetched_from_where_another_origin_is_named(stage):
    elsewhere = stage.add_route().agent
    elsewhere.open()
    route = stage.route()
    moved = {"Location": f"{elsewhere.url}/card.json"}
    route.agent.on_card = lambda request: request.respond(302, b"", moved)

    assert route.fetch_card().status == 502
    assert elsewhere.requests == []


def test_a_card_that_redirects_to_itself_is_given_up(stage):
    route = stage.route()
    route.agent.on_card = lambda one: one.respond(302, b"", {"Location": one.target.decode()})

    assert route.fetch_card().status == 502


@pytest.mark.parametrize("speaker", [V1_0, V0_3], ids=["to-1.0", "to-0.3"])
@pytest.mark.parametrize(
    ("caller", "code"), [(REST_1_0, 503), (REST_0_3, -32603)], ids=["1.0", "0.3"]
)
def test_a_rest_caller_gets_the_error_in_its_own_form(stage, caller, code, speaker):
    route = stage.route(caller, speaker)

    call = route.call()
    route.agent.expect().respond(503, page(route), HTML)

    assert call.error()[:2] == (503, code)
