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


async def test_check_says_when_it_could_not_tell(world, run):
    code, out, _ = await asyncio.to_thread(run, "check", f"http://127.0.0.1:{free_port()}")
    assert (code, "cannot be reached" in out) == (1, True)
    agent = await world.agent("0.3")

    async def refuse(_):
        return web.Response(status=401)

    agent.pages["/"] = refuse
    code, out, _ = await asyncio.to_thread(run, "check", agent.url)
    assert (code, "wants credentials" in out) == (0, True)
