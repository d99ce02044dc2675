"""Where the official clients cannot all read one form, the form that each of them needs."""

from collections.abc import Mapping
from typing import Literal, NamedTuple


class SdkQuirks(NamedTuple):
    # How often it encodes a file on 0.3 HTTP+JSON and gRPC, if that is known.
    base64: Literal["once", "twice"] | None = None
    # It reads an error before a stream's first event only as an event.
    needs_error_event: bool = False
    # It refuses a whole 1.0 card unless a requirement's scopes are a bare list.
    needs_bare_scopes: bool = False


_UNKNOWN = SdkQuirks()
_GO = SdkQuirks(needs_error_event=True, needs_bare_scopes=True)
_JAVASCRIPT = SdkQuirks(base64="once")
_PYTHON_OR_JAVA = SdkQuirks(base64="twice")


def quirks_of_client(headers: Mapping[str, str]) -> SdkQuirks:
    """No SDK names itself, so this goes by the HTTP library that each is built on."""
    program = headers.get("User-Agent", "")
    if program.startswith("Go-http-client/"):
        return _GO
    if "grpc-" in program:  # An application's own name comes first, and the library's stays.
        return _JAVASCRIPT if "grpc-node-js/" in program else _PYTHON_OR_JAVA
    if program.startswith(("python-httpx/", "Java-http-client/")):
        return _PYTHON_OR_JAVA
    # An application may set its own User-Agent. The other headers of fetch and httpx remain.
    if "Sec-Fetch-Mode" in headers or program.startswith(("node", "undici")):
        return _JAVASCRIPT
    is_httpx = headers.get("Connection") == "keep-alive" and not program.startswith("python-")
    if is_httpx and headers.get("Accept-Encoding", "").startswith("gzip, deflate"):
        return _PYTHON_OR_JAVA
    return _UNKNOWN
