"""Any thread may write to the log."""

import signal

PLUGIN = """
import signal, threading
import structlog

def write():
    structlog.get_logger().info("from a thread")

signal.signal(signal.SIGUSR1, lambda *_: threading.Thread(target=write).start())
"""


def test_a_line_from_another_thread_is_written(own_stage, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(PLUGIN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    own_stage.route()

    own_stage.bridge.process.send_signal(signal.SIGUSR1)

    assert own_stage.wait_for_log('"event":"from a thread"')
