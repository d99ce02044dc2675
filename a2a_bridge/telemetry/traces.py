"""Starts and stops OpenTelemetry, where the standard variables ask for traces."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points, version
from typing import TYPE_CHECKING

import structlog

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace import Tracer

log = structlog.get_logger()

_PACKAGE = "a2a-version-bridge"
_OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_LAST_EXPORT_SECONDS = 2


@contextmanager
def tracing() -> Iterator["Tracer | None"]:
    """Gives None if traces are off. A fault in the variables is logged, and stops no call.

    A cluster often sets them for every pod, whether or not its owner wants traces.
    """
    provider = None
    try:
        if exporters := _exporter_names():
            provider = _provider(exporters)
            log.info("tracing", exporters=exporters)
    except ImportError:
        log.error(f"OTEL_* asks for traces, which need the extra: pip install '{_PACKAGE}[otel]'")
    except ValueError as fault:
        log.error("traces are off", error=str(fault))
    try:
        yield provider.get_tracer("a2a_bridge", version(_PACKAGE)) if provider else None
    finally:
        if provider:
            # An exporter tries a receiver that is down for longer than a stop may take.
            stopping = threading.Thread(target=provider.shutdown, daemon=True)
            stopping.start()
            stopping.join(_LAST_EXPORT_SECONDS)


def _exporter_names() -> list[str]:
    """The SDK reads all other variables, but these only in its private auto-instrumentation."""
    has_endpoint = _setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
    listed = _setting("OTEL_TRACES_EXPORTER") or ("otlp" if has_endpoint else "")
    names = [name for name in map(str.strip, listed.split(",")) if name not in ("", "none")]
    if _setting("OTEL_SDK_DISABLED") == "true":
        return []
    return [_otlp_exporter() if name == "otlp" else name for name in names]


def _otlp_exporter() -> str:
    protocol = _setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    if name := _OTLP_EXPORTERS.get(protocol or "http/protobuf"):
        return name
    raise ValueError(f"OTEL_EXPORTER_OTLP_PROTOCOL must be {' or '.join(_OTLP_EXPORTERS)}")


def _setting(*names: str) -> str:
    """The first of these variables that is set."""
    return next(filter(None, (os.environ.get(name, "").strip().lower() for name in names)), "")


def _provider(exporters: list[str]) -> "TracerProvider":
    """The bridge's own, so that an application which embeds the bridge keeps the global one."""
    import opentelemetry.propagate  # noqa: F401  # It reads OTEL_PROPAGATORS, which may be faulty.
    from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create({SERVICE_NAME: "a2a-bridge"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    installed = entry_points(group="opentelemetry_traces_exporter")
    for name in exporters:
        if name not in installed.names and name in _OTLP_EXPORTERS.values():
            raise ImportError(name)
        if name not in installed.names:
            raise ValueError(f"OTEL_TRACES_EXPORTER names {name}, which is not installed")
        provider.add_span_processor(BatchSpanProcessor(installed[name].load()()))
    return provider
