import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from a2a_bridge.cli.demo_agent import ShoutingAgent
from a2a_bridge.edge.http.listener import listening

from ..support.process import free_port

EXAMPLE = Path(__file__).parents[2] / "config.example.yaml"
ROUTE = "routes:\n- name: a\n  upstream: http://a\n"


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
        ["check", "http://127.0.0.1:9", "--header", "no colon"],
        ["check", "http://127.0.0.1:9", "--card-url", "card.json"],
        ["tap"],
        ["tap", "--admin", "9", "--count", "0"],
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
