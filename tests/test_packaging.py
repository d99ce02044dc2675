"""The built wheel is whole, and the pins agree with pyproject.toml and with each other."""

import os
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT, GROUPS = PYPROJECT["project"], PYPROJECT["dependency-groups"]
DECLARED = {
    "runtime": sum(PROJECT["optional-dependencies"].values(), PROJECT["dependencies"]),
    "dev": GROUPS["dev"],
    "bench": GROUPS["bench"],
}
UV = (sys.executable, "-m", "uv")


def run(*command, **options):
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stdout


def pins(name):
    lines = (ROOT / "requirements" / f"{name}.txt").read_text().splitlines()
    return {Requirement(line) for line in lines if not line.startswith("#")}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source archive, so that a file missing from either shows."""
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_files_that_are_not_python(wheel):
    tables = {f"a2a_bridge/mappings/{path.name}" for path in ROOT.glob("mappings/*.yaml")}
    names = ("store/redis.lua", "edge/admin/templates/style.css", "py.typed")
    others = {f"a2a_bridge/{name}" for name in names}

    with ZipFile(wheel) as archive:
        assert tables
        assert tables | others <= set(archive.namelist())


def test_the_wheel_runs_outside_the_checkout(wheel, tmp_path):
    python = tmp_path / "venv/bin/python"
    run(*UV, "venv", "--python", sys.executable, tmp_path / "venv")
    run(*UV, "pip", "install", "--python", python, "--no-deps", wheel)
    # Borrows the dependencies. The .pth file that points at the checkout is not read this way.
    (site_packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": ""}}

    source = run(python, "-c", "import a2a_bridge; print(a2a_bridge.__file__)", **outside)
    shown = run(python.with_name("a2a-bridge"), "demo", **outside)

    assert Path(source.strip()).resolve().is_relative_to(site_packages.resolve())
    assert "HELLO BRIDGE" in shown
    assert "TASK_STATE_COMPLETED" in shown


@pytest.mark.parametrize("name", DECLARED)
def test_every_declared_dependency_is_pinned_within_its_bounds(name):
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins(name)}

    for wanted in map(Requirement, DECLARED[name]):
        version = versions.get(canonicalize_name(wanted.name))
        assert version and version in wanted.specifier, f"{wanted}: run `make pins`"


def test_the_tests_run_on_the_versions_in_the_image():
    assert pins("runtime") <= pins("dev")
