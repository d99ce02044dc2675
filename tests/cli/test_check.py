"""What `check` finds, and that the route which it prints works."""

import asyncio
import json
import re

import pytest
import yaml
from aiohttp import web

from a2a_bridge import load_config
from a2a_bridge.edge.http.listener import listening

from ..support.agents import refusing, streaming
from ..support.cards import card
from ..support.process import BridgeProcess, free_port

PART = {"kind": "text", "text": "pong"}
TASK = {"kind": "task", "id": "t", "contextId": "c", "status": {"state": "completed"}}
DONE = TASK | {"artifacts": [{"artifactId": "a", "parts": [PART]}]}
WORKING = TASK | {"status": {"state": "working"}}
UPDATE = {"kind": "status-update", "taskId": "t", "contextId": "c", "status": TASK["status"]}


def task_1_0(state):
    return {"id": "t", "contextId": "c", "status": {"state": f"TASK_STATE_{state}"}}


@pytest.fixture
def check(run):
    async def check(*argv):
        code, out, _ = await asyncio.to_thread(run, "check", *argv, "--json")
        return code, json.loads(out)

    return check


@pytest.fixture
async def agent(world):
    """A 0.3 agent with nothing wrong."""
    agent = await world.agent("0.3")
    agent.set_card(card("0.3", agent.url))
    agent.on["message/send"] = DONE
    agent.on["message/stream"] = streaming(DONE, UPDATE | {"final": True})
    return agent


def outcomes(report):
    return {one["name"]: one["outcome"] for one in report["tried"]}


def want_header(agent, name, text):
    answer = agent.answer

    async def guarded(request):
        is_let_in = request.headers.get(name) == text
        return await answer(request) if is_let_in else web.Response(status=401)

    agent.answer = guarded


async def test_a_sound_agent_needs_no_key_and_gets_one_call_and_one_stream(agent, check):
    code, report = await check(agent.url, "--send", "ping")

    assert (code, report["problems"], report["keys"]) == (0, [], [])
    assert report["route"] == {"name": "ledger", "upstream": agent.url}
    assert outcomes(report)["send"] == outcomes(report)["stream"]
    assert outcomes(report)["send"] == 'a task that is completed: "pong"'
    for method in ("message/send", "message/stream"):
        assert [one["message"]["parts"][0]["text"] for one in agent.got(method)] == ["ping"]


async def test_what_is_printed_is_a_config_that_serves_calls(
    world, agent, run, tmp_path, monkeypatch
):
    """The card is at an odd place and names a path elsewhere, and the agent wants a key."""
    odd = card("0.3", f"{agent.url}/rpc", capabilities={}, name="null")
    agent.pages, agent.endpoint = {"/about/card": odd}, "/rpc"
    want_header(agent, "X-Key", key := "se${cret}: 1")
    flags = ["--card-url", "/about/card", "--header", f" X-Key:  {key} ", "--send", "ping"]

    code, out, _ = await asyncio.to_thread(run, "check", f"{agent.url}/about", *flags)

    assert (code, "cret" in out) == (0, False), out
    monkeypatch.setenv("AGENT_X_KEY", key)
    bridge = BridgeProcess(tmp_path / "served", {})
    with bridge.config_file.open("a") as file:
        file.write(out[out.index("routes:") :])
    await asyncio.to_thread(bridge.start)
    try:
        caller = world.caller(f"{bridge.url}/null")
        served = await caller.card()
        message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "ping"}]}
        events = await caller.events("SendStreamingMessage", message=message)
    finally:
        await asyncio.to_thread(bridge.stop)
    assert served["capabilities"] == {"streaming": True, "pushNotifications": True}
    assert "pong" in json.dumps(events)


@pytest.mark.parametrize(
    ("url", "fails"),
    [
        ("{agent}/", False),
        ("http://localhost:{port}", False),
        ("https://agents.example/ledger", False),
        ("http://0.0.0.0:{port}/", True),
        ("http://127.0.0.1:9/", True),
        ("https://127.0.0.1:{port}/", True),
        ("{agent}/moved", True),
        ("/", True),
    ],
)
async def test_exit_code_1_if_the_card_leads_its_own_callers_astray(agent, check, url, fails):
    agent.set_card(card("0.3", url.format(agent=agent.url, port=agent.url.rpartition(":")[2])))

    code, report = await check(agent.url)

    assert code == fails and report["route"]
    assert ("0.3 over JSONRPC" in report["fails_without_bridge"]) is fails


@pytest.mark.parametrize(("version", "exit_code"), [("0.2", 0), ("0.3", 1)])
async def test_the_cards_old_name_fails_only_a_newer_agents_callers(
    agent, check, version, exit_code
):
    agent.pages = {"/.well-known/agent.json": card(version, agent.url)}

    assert (await check(agent.url))[0] == exit_code


async def test_exit_code_1_if_its_own_callers_would_refuse_the_card(agent, check):
    agent.set_card(card("0.3", agent.url, skills=[{"id": "sum"}]))

    code, report = await check(agent.url)

    assert code == 1 and report["route"]
    assert "lacks a field" in report["fails_without_bridge"]["0.3 over JSONRPC"]


async def test_a_grpc_interface_that_does_not_answer_is_a_problem(agent, check):
    grpc = {"url": f"127.0.0.1:{free_port()}", "transport": "GRPC"}
    agent.set_card(card("0.3", agent.url, additionalInterfaces=[grpc]))

    code, report = await check(agent.url)

    assert (code, [key["name"] for key in report["keys"]]) == (0, ["grpc"])
    assert ["gRPC, which does not answer" in one for one in report["problems"]] == [True]


async def test_no_route_is_printed_without_a_card(agent, run):
    agent.pages = {}

    code, out, _ = await asyncio.to_thread(run, "check", agent.url)

    assert (code, "routes:" in out, "agent.card_url" in out) == (1, False, True)


async def test_no_route_is_printed_if_the_header_is_refused(agent, check):
    want_header(agent, "X-Key", "right")

    code, report = await check(agent.url, "--header", "X-Key: wrong")

    assert (code, report["route"]) == (1, None)


@pytest.mark.parametrize(
    ("method", "script", "words"),
    [
        ("message/send", refusing(-32603, "Out of \x1b[2J credit"), "the agent says: Out of"),
        ("message/send", TASK | {"artifacts": "pong"}, "artifacts"),
        ("message/stream", streaming(WORKING, "data: {\n\n"), "JSON"),
    ],
)
async def test_no_route_is_printed_if_a_message_fails(agent, run, method, script, words):
    agent.on[method] = script

    code, out, _ = await asyncio.to_thread(run, "check", agent.url, "--send", "ping")

    assert (code, "routes:" in out, "\x1b" in out) == (1, False, False)
    assert re.search(f"FAILS: .*{words}", out), out


async def test_mend_is_set_for_an_old_stream_without_final(agent, check):
    agent.on["message/stream"] = streaming(DONE, UPDATE)

    code, report = await check(agent.url, "--send", "ping")

    assert (code, report["route"]["mend"]) == (1, True)


@pytest.mark.parametrize(
    ("method", "script", "problem"),
    [
        (None, None, None),
        ("ListTasks", refusing(-32601), "no ListTasks"),
        ("SendMessage", {"task": task_1_0("WORKING")}, "before its task has ended"),
        (
            "SendStreamingMessage",
            streaming({"statusUpdate": {"taskId": "t", "status": task_1_0("FAILED")["status"]}}),
            "does not begin with the task",
        ),
    ],
)
async def test_mend_is_set_for_a_new_agent_that_breaks_a_promise(
    world, check, method, script, problem
):
    agent, done = await world.agent("1.0"), {"task": task_1_0("COMPLETED")}
    agent.set_card(card("1.0", agent.url))
    agent.tasks["t"] = done["task"]
    agent.on |= {"ListTasks": {}, "SendMessage": done, "SendStreamingMessage": streaming(done)}
    agent.on[method] = script

    code, report = await check(agent.url, "--send", "ping")

    assert (code, "mend" in report["route"]) == (0, bool(problem))
    assert [problem in one for one in report["problems"]] == ([True] if problem else [])


@pytest.mark.parametrize(
    ("scheme", "issuer"),
    [
        (
            {
                "type": "openIdConnect",
                "openIdConnectUrl": "https://id.example/a/.well-known/openid-configuration",
            },
            "https://id.example/a",
        ),
        ({"type": "oauth2", "flows": {}}, "<a token's iss>"),
        ({"type": "openIdConnect", "openIdConnectUrl": "x\nmend: true\x1b"}, "x\nmend: true\x1b"),
    ],
)
async def test_a_card_with_oauth_gets_an_auth_block_to_fill_in(agent, run, scheme, issuer):
    agent.set_card(card("0.3", agent.url, securitySchemes={"id": scheme}))
    want_header(agent, "Authorization", "Bearer token")

    code, out, _ = await asyncio.to_thread(run, "check", agent.url)

    printed = out[out.index("routes:") :]
    assert (code, list(yaml.safe_load(printed)["routes"][0])) == (0, ["name", "upstream"])
    config = yaml.safe_load(re.sub(r"# (auth:|  )", r"\1", printed))
    jwt = config["routes"][0]["auth"]["jwt"]
    assert jwt == {"issuer": issuer, "audience": "<a token's aud>", "forward": True}
    jwt |= {"issuer": "http://127.0.0.1:9", "audience": "ledger"}
    assert load_config(config).routes[0].verifies_callers


async def test_check_holds_the_card_against_the_agent_and_sends_no_message(world, run):
    agent = await world.agent("1.0")
    agent.set_card(card("0.3", "http://0.0.0.0:9/", name="Big \x1b[2J Ledger"))
    code, out, _ = await asyncio.to_thread(run, "check", agent.url, "--json")
    report = json.loads(out)
    assert code == 1
    assert report["speaks"] == [{"version": "1.0", "binding": "JSONRPC", "url": f"{agent.url}/"}]
    assert report["fails_without_bridge"]["1.0 over JSONRPC"] == "the card does not offer it"
    assert "The card claims 0.3, which the agent does not answer" in report["problems"]
    assert load_config({"routes": [report["route"]]}).routes[0].upstream == agent.url
    assert not [name for name, _, _ in agent.calls if "message" in name.lower()]
    _, text, _ = await asyncio.to_thread(run, "check", f"{agent.url}/.well-known/agent-card.json")
    assert "\x1b" not in text
    assert f"routes:\n  - name: big-2j-ledger\n    upstream: {agent.url}\n" in text


async def test_check_says_when_nothing_answers(run):
    code, out, _ = await asyncio.to_thread(run, "check", f"http://127.0.0.1:{free_port()}")
    assert (code, "cannot be reached" in out) == (1, True)


@pytest.mark.parametrize(
    ("status", "exit_code", "cause"),
    [
        (401, 0, "wants credentials"),
        (429, 1, "too busy"),
        (504, 1, "too slow"),
        (500, 1, "no A2A read"),
    ],
)
async def test_check_says_why_it_could_not_tell(world, run, status, exit_code, cause):
    async def refuse(_):
        return web.Response(status=status)

    agent = await world.agent("0.3")
    agent.pages["/"] = refuse
    code, out, _ = await asyncio.to_thread(run, "check", agent.url)
    assert (code, cause in out) == (exit_code, True)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (404, {"error": {"code": 404, "status": "NOT_FOUND", "message": "Not found"}}),
        (404, {"message": "Not Found"}),
        (500, {"error": {"code": 500, "message": "boom"}}),
    ],
)
async def test_check_takes_no_server_for_an_agent_by_its_errors(run, status, body):
    async def refuse(_):
        return web.json_response(body, status=status)

    async with listening(refuse, "127.0.0.1:0") as server:
        code, out, _ = await asyncio.to_thread(run, "check", server.url, "--json")
    assert (code, json.loads(out)["speaks"]) == (1, [])


async def test_check_finds_a_rest_agent_that_has_no_card(run):
    async def answer(request):
        is_known = request.path.startswith("/v1/tasks/")
        return web.json_response({"message" if is_known else "detail": "Not found"}, status=404)

    async with listening(answer, "127.0.0.1:0") as server:
        _, out, _ = await asyncio.to_thread(run, "check", server.url, "--json")
    assert [(one["version"], one["binding"]) for one in json.loads(out)["speaks"]] == [
        ("0.3", "HTTP+JSON")
    ]


async def test_check_counts_callers_who_would_not_find_the_card(world, run):
    agent = await world.agent("0.3")
    agent.pages = {"/.well-known/agent.json": card("0.3", agent.url)}
    _, out, _ = await asyncio.to_thread(run, "check", agent.url, "--json")
    assert "do not find the card" in json.loads(out)["fails_without_bridge"]["0.3 over JSONRPC"]
