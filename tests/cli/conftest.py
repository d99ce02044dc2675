import pytest

from a2a_bridge.cli import main


@pytest.fixture
def run(capsys, logs, monkeypatch):
    monkeypatch.setattr("a2a_bridge.cli.check.configure_logging", lambda _: None)
    return lambda *argv: (main(argv), *capsys.readouterr())
