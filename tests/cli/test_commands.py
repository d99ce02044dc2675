import asyncio
import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from aiohttp import web

from a2a_bridge import load_config
from a2a_bridge.cli import main
from a2a_bridge.cli.demo_agent import ShoutingAgent
from a2a_bridge.edge.http.listener import listening

from ..support.cards import card
from ..support.process import free_port

EXAMPLE = Path(__file__).parents[2] / "config.example.yaml"
ROUTE = "routes:\n- name: a\n  upstream: http://a\n"


@pytest.fixture
def run(capsys, logs):
    return lambda *argv: (main(argv), *capsys.readouterr())


@pytest.mark.parametrize(
    "argv",
    [
        [],
        ["serve"],
        ["serve", "--upstream", "billing:9999"],
        ["serve", "--config", "a.yaml", "--listen", ":80"],
        ["translate", "--to", "7"],
        ["translate", "--to", "1.0", "no-such-file"],
        ["check", "billing"],
        ["check", "http://[broken"],
        ["healthcheck", "--listen", "nonsense"],
    ],
)
def test_wrong_usage_exits_2(run, argv):
    with pytest.raises(SystemExit) as raised:
        run(*argv)
    assert raised.value.code == 2


def test_validate(run, tmp_path):
    path = tmp_path / "bridge.yaml"
    assert run("validate", "--config", str(path)) == (
        1,
        "",
        f"{path}: cannot be read: No such file or directory\n",
    )
    path.write_text("routes: [{name: a}]")
    assert run("validate", "--config", str(path)) == (
        1,
        "",
        f"{path}: routes[0].upstream: is required\n",
    )
    path.write_text("routes: [{name: a, upstream: 'http://a'}]")
    code, out, _ = run("validate", "--config", str(path))
    assert (code, "a: /a/ -> http://a" in out) == (0, True)


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        (EXAMPLE.read_text(), True),
        (ROUTE + "  versions: [1.0, '0.3']\n  agent: {version: 0.3}", True),
        (ROUTE + "listen: 8080\nlog:\ntrusted_proxies: 10.0.0.1\nretention: ${R:-5}", True),
        (ROUTE + "  agent: {version: newest}", False),
        (ROUTE + "retention: long", False),
        (ROUTE + "retension: 5", False),
        ("routes: [{name: a}]", False),
    ],
    ids=range(7),
)
def test_the_schema_takes_a_file_as_it_is_typed(run, text, is_valid):
    validator = jsonschema.Draft202012Validator(json.loads(run("schema")[1]))
    assert validator.is_valid(yaml.safe_load(text)) is is_valid


def test_demo_shows_both_sides():
    out = subprocess.check_output([sys.executable, "-m", "a2a_bridge", "demo"], text=True)
    for words in ("message/stream", '"state": "completed"', '"state": "TASK_STATE_COMPLETED"'):
        assert words in out


@pytest.mark.parametrize("lines", [1, 4])
def test_a_reader_may_leave_early(lines):
    command = [sys.executable, "-m", "a2a_bridge", "demo"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as demo:
        for _ in range(lines):
            assert demo.stdout.readline()
        demo.stdout.close()
        assert demo.stderr.read() == b""


async def test_the_demos_agent_names_a_fault_in_a_request(world):
    async with listening(ShoutingAgent().handle, "127.0.0.1:0") as agent:
        error = await (await world.bridge(agent)).error("message/send", message="hello")
    assert (error["code"], "message must be an object" in error["message"]) == (-32602, True)


def test_healthcheck_says_when_it_cannot_read_the_config(run, monkeypatch):
    monkeypatch.setenv("A2A_BRIDGE_LISTEN", address := f"127.0.0.1:{free_port()}")
    code, _, err = run("healthcheck", "--config", "nope.yaml")
    assert code == 1
    assert err.startswith(f"nope.yaml: cannot be read: No such file or directory; trying {address}")


async def test_check_holds_the_card_against_the_agent_and_sends_no_message(world, run):
    agent = await world.agent("1.0")
    agent.set_card(card("0.3", "http://0.0.0.0:9/", name="Big \x1b[2J Ledger"))
    code, out, _ = await asyncio.to_thread(run, "check", agent.url, "--json")
    report = json.loads(out)
    assert code == 0
    assert report["speaks"] == [{"version": "1.0", "binding": "JSONRPC", "url": f"{agent.url}/"}]
    assert report["fails_without_bridge"]["1.0 over JSONRPC"] == "the card does not offer it"
    assert "The card claims 0.3, which the agent does not answer" in report["problems"]
    assert load_config({"routes": [report["route"]]}).routes[0].upstream == agent.url
    assert {name for name, _, _ in agent.calls} == {"GetTask", "tasks/get"}
    _, text, _ = await asyncio.to_thread(run, "check", f"{agent.url}/.well-known/agent-card.json")
    assert "\x1b" not in text
    assert text.endswith(f"routes:\n  - name: big-2j-ledger\n    upstream: {agent.url}\n")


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
