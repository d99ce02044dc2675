"""The docs' examples run, their links lead somewhere, and their tables are current."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from a2a_bridge import load_config
from a2a_bridge.config.section import known_keys
from tests.support.process import free_port

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readmes_python_runs():
    _, code = blocks(ROOT / "README.md", "python")
    names = {}
    exec(code, names)
    assert len(names["app"].router.routes()) == 1


def test_the_readmes_grpc_client_calls_the_demo():
    code, _ = blocks(ROOT / "README.md", "python")
    port, address = free_port(), f"127.0.0.1:{free_port()}"
    command = [sys.executable, "-m", "a2a_bridge", "demo", "--serve", "--grpc", address]
    environment = os.environ | {"A2A_BRIDGE_LISTEN": f"127.0.0.1:{port}"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert any("Still serving" in line for line in demo.stdout)
            client = [sys.executable, "-c", code.replace(":8080", f":{port}")]
            printed = subprocess.check_output(client, text=True, timeout=60)
        finally:
            demo.terminate()
    assert "HELLO" in printed and "TASK_STATE_COMPLETED" in printed


def test_whole_configs_are_valid():
    configs = [yaml.safe_load(text) for page in PAGES for text in blocks(page, "yaml")]
    loaded = [load_config(config) for config in configs if "routes" in config]
    assert len(loaded) >= 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_reference_is_what_the_mappings_give():
    generator = runpy.run_path(str(ROOT / "docs/reference.py"))
    assert generator["PAGE"].read_text() == generator["page"](), "run: python docs/reference.py"


def test_every_config_key_is_explained():
    words = set(re.findall(r"\w+", (ROOT / "docs/configuration.md").read_text()))
    assert known_keys() - words == set()
