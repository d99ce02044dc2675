"""Whatever becomes of a call, the log holds none of its credentials, query or content."""

import pytest

SECRET = "hunter2"
TELLING = {
    "headers": {"Authorization": f"Bearer {SECRET}", "Cookie": f"session={SECRET}"},
    "query": f"?key={SECRET}",
}


@pytest.fixture
def route(route_with):
    return route_with(agent={"headers": {"X-Api-Key": SECRET}})


def success(request):
    request.answer(SECRET)


def error_that_quotes(request):
    request.refuse(-32602, f"Cannot do {SECRET}")


def unknown_state(request):
    request.answer(SECRET, state=SECRET)


def error_page(request):
    request.respond(500, SECRET.encode(), {"Content-Type": "text/html"})


def broken_json(request):
    request.respond(200, b'{"result": %b' % SECRET.encode())


def broken_http(request):
    request.write(f"{SECRET}\r\n\r\n".encode())


def reset(request):
    request.reset()


def test_nothing_that_the_agent_does_puts_a_secret_in_the_log(stage, route):
    deeds = [success, error_that_quotes, unknown_state, error_page, broken_json, broken_http, reset]
    for deed in deeds:
        call = route.call(text=SECRET, **TELLING)
        deed(route.agent.expect())
        assert call.body

    route.logged_calls(len(deeds))
    assert SECRET not in stage.log


def test_nothing_that_the_caller_gets_wrong_puts_a_secret_in_the_log(stage, route):
    route.agent.answer_all()
    wrong_role = route.body(text=SECRET)
    wrong_role["params"]["message"]["role"] = SECRET
    bodies = [wrong_role, route.body() | {"method": SECRET}, b'{"text": %b' % SECRET.encode()]

    for body in bodies:
        assert route.call(body=body, **TELLING).body
    assert route.call(headers={"Authorization": f"{SECRET}\x00"}).status == 400

    route.logged_calls(len(bodies))
    assert SECRET not in stage.log


def test_the_cause_of_a_refusal_is_logged_without_the_query(stage, pairing):
    route = stage.add_route(*pairing, agent={"endpoint": f"/rpc?code={SECRET}"})
    stage.serve()

    route.call(**TELLING)

    assert f"127.0.0.1:{route.agent.port}" in route.logged_calls()[0]["cause"]
    assert SECRET not in stage.log
