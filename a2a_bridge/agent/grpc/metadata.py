"""gRPC's metadata as headers, and back. A binary value is base64 text, as it is on the wire."""

from collections.abc import Iterable, Mapping
from string import ascii_lowercase, digits
from typing import Any

import pybase64
from multidict import CIMultiDict

from a2a_bridge.protocol.losses import count_loss

Metadata = list[tuple[str, str | bytes]]

_KEY_CHARACTERS = ascii_lowercase + digits + "_.-"
# These describe a body of JSON or a hop of HTTP/1.1, or grpcio writes its own.
_NOT_METADATA = frozenset(
    {"accept", "accept-language", "connection", "content-length", "content-type", "host", "te"}
    | {"cache-control", "date", "etag", "server", "user-agent", "vary", "x-accel-buffering"}
)


def as_headers(metadata: Iterable[Any] | None) -> CIMultiDict[str]:
    headers: CIMultiDict[str] = CIMultiDict()
    for key, value in metadata or ():
        if not key.startswith("grpc-"):
            headers.add(key, value if type(value) is str else pybase64.b64encode_as_string(value))
    return headers


def as_metadata(headers: Mapping[str, str]) -> Metadata:
    """grpcio would fail the whole call for one header that metadata cannot hold."""
    metadata: Metadata = []
    for name, text in headers.items():
        key = name.lower()
        if key in _NOT_METADATA or key.startswith("grpc-"):
            continue
        if key.strip(_KEY_CHARACTERS) or not (text.isascii() and text.isprintable()):
            count_loss("header")
        elif not key.endswith("-bin"):
            metadata.append((key, text))
        else:
            try:
                metadata.append((key, pybase64.b64decode(text + "=" * (-len(text) % 4))))
            except ValueError:
                count_loss("header")
    return metadata
