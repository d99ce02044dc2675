"""Runs a command that ends by itself."""

import subprocess
import sys


def run(command, bridge):
    """Runs it on the config of `bridge`. Whatever its outcome, it must show no traceback."""
    words = [sys.executable, "-m", "a2a_bridge", command, "--config", bridge.config_file]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    assert "Traceback" not in done.stderr, done.stderr
    return done
