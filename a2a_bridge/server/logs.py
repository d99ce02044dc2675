"""One format for the bridge's log and for its libraries'."""

import asyncio
import logging
import sys
from datetime import UTC, datetime
from threading import current_thread, main_thread
from typing import Any, ClassVar

import orjson
import structlog
from aiohttp.http import HttpProcessingError
from aiohttp.web import RequestPayloadError
from structlog.typing import EventDict, Processor

from a2a_bridge.config import Log

_CALLERS_FAULTS = (HttpProcessingError, RequestPayloadError, ConnectionError)


def configure_logging(settings: Log) -> None:
    is_console = sys.stderr.isatty() if settings.format == "auto" else settings.format == "console"
    processors: list[Processor] = [_as_json]
    factory: Any = _Lines
    if is_console:
        factory = structlog.WriteLoggerFactory(sys.stderr)
        processors = [
            structlog.processors.add_log_level,
            _with_time,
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
    logging.basicConfig(handlers=[_ToStructlog()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)


def _with_time(logger: Any, level: str, line: EventDict) -> EventDict:
    line["timestamp"] = f"{line.get('timestamp') or datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    return line


def _as_json(logger: Any, level: str, line: EventDict) -> bytes:
    """One processor in place of four, since every call pays for it."""
    line["level"], line["timestamp"] = level, line.get("timestamp") or datetime.now(UTC)
    if "exc_info" in line:
        structlog.processors.format_exc_info(logger, level, line)
    return orjson.dumps(line, str, orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE)


class _Lines:
    """Writes the lines of one turn of the event loop together, and any other line at once."""

    _waiting: ClassVar[list[bytes]] = []

    def info(self, line: bytes) -> None:
        if current_thread() is main_thread() and (self._waiting or self._flush_soon()):
            self._waiting.append(line)
        else:
            _write(line)

    def warning(self, line: bytes) -> None:
        if current_thread() is main_thread():
            self._flush()
        _write(line)

    debug = error = critical = warning

    def _flush_soon(self) -> bool:
        try:
            asyncio.get_running_loop().call_soon(self._flush)
        except RuntimeError:  # the loop has not started, or has ended
            return False
        return True

    def _flush(self) -> None:
        lines = b"".join(self._waiting)
        self._waiting.clear()
        _write(lines)


def _write(lines: bytes) -> None:
    sys.stderr.buffer.write(lines)
    sys.stderr.buffer.flush()


class _ToStructlog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log, error = structlog.get_logger(), record.exc_info and record.exc_info[1]
        if isinstance(error, _CALLERS_FAULTS):
            # aiohttp's own report would quote the request, credentials and all.
            log.info("a request was not valid HTTP", cause=type(error).__name__)
        else:
            log.log(record.levelno, record.getMessage(), logger=record.name, exc_info=error)
