"""One format for the bridge's log and for its libraries'."""

import asyncio
import logging
import sys
from datetime import UTC, datetime
from typing import Any

import orjson
import structlog
from structlog.typing import EventDict, Processor

from a2a_bridge.config import Log
from a2a_bridge.telemetry.records import CallRecord

log = structlog.get_logger()

_IF_KNOWN = ("agent_binding", "caller", "task_id", "context_id", "error", "cause", "trace_id")
_JSON_LINE = orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE


class _CallLines:
    """Writes the lines of a batch of calls as JSON at once, which is far cheaper than singly."""

    def __init__(self) -> None:
        self.is_on = False  # Otherwise they go to structlog, however that is configured.
        self._lines: list[bytes] = []

    def add(self, line: EventDict) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_soon(self._write)
        line["event"], line["level"] = "call", "info"
        self._lines.append(orjson.dumps(line, None, _JSON_LINE))

    def _write(self) -> None:
        lines, self._lines = self._lines, []
        sys.stderr.buffer.write(b"".join(lines))
        sys.stderr.buffer.flush()


_call_lines = _CallLines()


def log_call(record: CallRecord) -> None:
    line = {
        "route": record.route,
        "operation": record.operation,
        "caller_version": record.caller_version,
        "caller_binding": record.caller_binding,
        "agent_version": record.agent_version,
        "outcome": record.outcome,
        "ms": int(record.seconds * 1e5) / 100,
    }
    for name in _IF_KNOWN:
        if text := getattr(record, name):
            line[name] = text
    line["timestamp"] = datetime.fromtimestamp(record.ended_at, UTC)
    if _call_lines.is_on:
        _call_lines.add(line)
    else:
        log.info("call", **line)


def configure_logging(settings: Log) -> None:
    is_console = sys.stderr.isatty() if settings.format == "auto" else settings.format == "console"
    processors: list[Processor] = [_as_json]
    factory: Any = structlog.BytesLoggerFactory(sys.stderr.buffer)
    if is_console:
        factory = structlog.WriteLoggerFactory(sys.stderr)
        processors = [
            structlog.processors.add_log_level,
            _with_time,
            _as_plain_text,
            structlog.dev.ConsoleRenderer(
                colors=sys.stderr.isatty(),
                sort_keys=False,
                exception_formatter=structlog.dev.plain_traceback,  # others show local variables
            ),
        ]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(settings.level),
        logger_factory=factory,
        cache_logger_on_first_use=True,
    )
    _call_lines.is_on = not is_console and settings.level in ("debug", "info")
    logging.basicConfig(handlers=[_ToStructlog()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)


def _with_time(logger: Any, level: str, line: EventDict) -> EventDict:
    line["timestamp"] = f"{line.get('timestamp') or datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    return line


def _as_plain_text(logger: Any, level: str, line: EventDict) -> EventDict:
    """An id or a name is a caller's text, and must not steer the operator's terminal."""
    for name, text in line.items():
        if isinstance(text, str) and not text.isprintable() and name != "exception":
            line[name] = text.encode("unicode_escape").decode()
    return line


def _as_json(logger: Any, level: str, line: EventDict) -> bytes:
    line["level"], line["timestamp"] = level, line.get("timestamp") or datetime.now(UTC)
    if "exc_info" in line:
        structlog.processors.format_exc_info(logger, level, line)
    return orjson.dumps(line, str, orjson.OPT_UTC_Z)


class _ToStructlog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        log.log(record.levelno, record.getMessage(), logger=record.name, exc_info=error)
