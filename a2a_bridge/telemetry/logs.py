"""One format for the bridge's log and for its libraries'."""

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


def log_call(record: CallRecord) -> None:
    details = {
        "caller": record.caller,
        "caller_binding": record.caller_binding,
        "agent_binding": record.agent_binding,
        "task_id": record.task_id,
        "context_id": record.context_id,
        "error": record.error,
        "cause": record.cause,
        "trace_id": record.trace_id,
    }
    log.info(
        "call",
        route=record.route,
        operation=record.operation,
        caller_version=record.caller_version,
        agent_version=record.agent_version,
        outcome=record.outcome,
        ms=int(record.seconds * 1e5) / 100,
        **{name: text for name, text in details.items() if text},
        timestamp=datetime.fromtimestamp(record.ended_at, UTC),
    )


def configure_logging(settings: Log) -> None:
    is_console = sys.stderr.isatty() if settings.format == "auto" else settings.format == "console"
    processors: list[Processor] = [_as_json]
    factory: Any = structlog.BytesLoggerFactory(sys.stderr.buffer)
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
    return orjson.dumps(line, str, orjson.OPT_UTC_Z)


class _ToStructlog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        log.log(record.levelno, record.getMessage(), logger=record.name, exc_info=error)
