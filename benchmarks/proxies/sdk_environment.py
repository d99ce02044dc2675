"""The SDK proxy's virtual environment, made on first use and kept while its versions hold."""

import hashlib
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.processes import CACHE, CHECKOUT

_PINS = CHECKOUT / "tests/interop/pins/python-1.0.txt"
_SAME_AS_THE_BRIDGE = ("aiohttp", "jiter", "multidict", "orjson", "uvloop", "yarl")


def sdk_python() -> Path:
    packages = ["a2a-sdk", *(f"{name}=={version(name)}" for name in _SAME_AS_THE_BRIDGE)]
    recipe = repr([packages, _PINS.read_text(), sys.base_prefix, sys.version])
    folder = CACHE / f"sdk-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if not (folder / "installed").exists():
        _uv("venv", "--clear", "--python", sys.executable, folder)
        _uv("pip", "install", "--compile", "--python", folder, "--constraint", _PINS, *packages)
        (folder / "installed").touch()
    return folder / "bin" / "python"


def _uv(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)
