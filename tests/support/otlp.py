"""An OTLP receiver on loopback, over HTTP and gRPC, made of the protocol's own generated code."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service
from opentelemetry.proto.trace.v1 import trace_pb2

from .process import wait_until


class Span(NamedTuple):
    service: str
    name: str
    kind: str
    trace_id: str
    id: str
    parent: str
    attributes: dict
    has_failed: bool


class Receiver(service.TraceServiceServicer):
    def __init__(self):
        self.exports = []

    def Export(self, request, context):
        self.exports.append(request)
        return messages.ExportTraceServiceResponse()

    @property
    def spans(self):
        return [
            Span(
                _plain(group.resource.attributes)["service.name"],
                span.name,
                trace_pb2.Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
                *(span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()),
                _plain(span.attributes),
                span.status.code == trace_pb2.Status.STATUS_CODE_ERROR,
            )
            for export in list(self.exports)
            for group in export.resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]

    def trace(self, trace_id, at_least):
        def spans():
            found = [span for span in self.spans if span.trace_id == trace_id]
            return found if len(found) >= at_least else None

        return wait_until(spans, f"{at_least} spans")

    def __enter__(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if is_known := self.path == "/v1/traces":
                    receiver.Export(messages.ExportTraceServiceRequest.FromString(body), None)
                self.send_response(200 if is_known else 404)
                self.end_headers()

            def log_message(self, *_):
                return

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()
        self._grpc = grpc.server(ThreadPoolExecutor(1))
        service.add_TraceServiceServicer_to_server(self, self._grpc)
        self.http_url = f"http://127.0.0.1:{self._http.server_port}"
        self.grpc_url = f"http://127.0.0.1:{self._grpc.add_insecure_port('127.0.0.1:0')}"
        self._grpc.start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        self._grpc.stop(None).wait()


def _plain(attributes):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in attributes}
