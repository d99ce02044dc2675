"""One format for the bridge's log and for its libraries'."""

import logging
import sys
from typing import Any

import orjson
import structlog
from aiohttp.http import HttpProcessingError
from aiohttp.web import RequestPayloadError
from structlog.typing import Processor

from a2a_bridge.config import Log

_CALLERS_FAULTS = (HttpProcessingError, RequestPayloadError, ConnectionError)


def configure_logging(settings: Log) -> None:
    is_console = sys.stderr.isatty() if settings.format == "auto" else settings.format == "console"
    processors: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    factory: Any = structlog.BytesLoggerFactory(sys.stderr.buffer)
    renderer: Processor = structlog.processors.JSONRenderer(orjson.dumps)
    if is_console:
        factory = structlog.WriteLoggerFactory(sys.stderr)
        renderer = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), sort_keys=False)
    structlog.configure(
        processors=[*processors, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(settings.level),
        logger_factory=factory,
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_ToStructlog()], level=logging.WARNING, force=True)


class _ToStructlog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log, error = structlog.get_logger(), record.exc_info and record.exc_info[1]
        if isinstance(error, _CALLERS_FAULTS):
            # aiohttp's own report would quote the request, credentials and all.
            log.info("a request was not valid HTTP", cause=type(error).__name__)
        else:
            log.log(record.levelno, record.getMessage(), logger=record.name, exc_info=error)
