"""Installs each SDK on first use, and keeps it for as long as its pins stay the same.

The versions of one SDK share an import name, so each needs an environment of its own.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

INTEROP = Path(__file__).parents[1]
CACHE = (INTEROP.parents[1] / ".cache" / "interop").resolve()  # `npm ci` fails behind a symlink.
NO_NODE = "The JavaScript SDKs were not tested: they need Node.js 20 or later on the PATH."


def can_run(sdk):
    return not sdk.needs_node or shutil.which("node") is not None


def require(sdk):
    if not can_run(sdk):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(NO_NODE)


def command(sdk, file_name, scratch):
    """The command that runs one of the programs in `peers/` on this SDK."""
    require(sdk)
    if not sdk.needs_node:
        return [python_environment(sdk) / "bin" / "python", INTEROP / "peers/python" / file_name]
    # Node looks for packages beside the importing file, so the two have to be brought together.
    programs = scratch / sdk.name
    if not programs.exists():
        modules = node_environment(sdk) / "node_modules"
        shutil.copytree(INTEROP / "peers/js", programs)
        (programs / "node_modules").symlink_to(modules)
    return ["node", programs / file_name]


def python_environment(sdk):
    pins = INTEROP / "pins" / f"{sdk.name}.txt"

    def install(folder):
        uv = [sys.executable, "-m", "uv"]
        run(*uv, "venv", "--python", sys.executable, folder)
        run(*uv, "pip", "sync", "--python", folder, pins)

    # A virtual environment is tied to the interpreter that it was made from.
    return cached(sdk, pins.read_text() + sys.base_prefix + sys.version, install)


def node_environment(sdk):
    pins = INTEROP / "pins" / sdk.name

    def install(folder):
        shutil.copytree(pins, folder)
        run("npm", "ci", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund")

    return cached(sdk, (pins / "package-lock.json").read_text(), install)


def cached(sdk, key, install):
    folder = CACHE / f"{sdk.name}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    finished = folder / "installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{sdk.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another test run may be installing it
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            finished.touch()
    return folder


def run(*arguments):
    outcome = subprocess.run(arguments, capture_output=True, text=True, timeout=600, check=False)
    assert outcome.returncode == 0, f"{arguments} failed:\n{outcome.stderr}"
