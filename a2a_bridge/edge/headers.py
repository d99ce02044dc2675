"""Which headers cross the bridge."""

from collections.abc import Mapping

from multidict import CIMultiDict, istr

from a2a_bridge.protocol.negotiation import (
    DIGEST_HEADERS,
    EXTENSION_HEADER_NAMES,
    extensions_in,
    writable,
)


def _in_any_case(*names: str) -> CIMultiDict[None]:
    """As a set of names, it is three times as quick as lowering each one to look it up."""
    return CIMultiDict(dict.fromkeys(names))


_CONNECTION, _CONTENT_ENCODING = istr("Connection"), istr("Content-Encoding")
_CORS_ALLOW_SUFFIXES = ("origin", "credentials", "methods", "headers")
_HOP_BY_HOP = {
    *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"),
    *("te", "trailer", "transfer-encoding", "upgrade"),
}
# Bodies are decoded on the way in, and framed anew on the way out.
_FRAMING = {"content-length", "content-encoding"}

_NOT_TO_AGENT = _in_any_case(
    *(_HOP_BY_HOP | _FRAMING | EXTENSION_HEADER_NAMES),
    *("host", "expect", "accept-encoding", "a2a-version", "range", "if-range"),
    *("if-match", "if-none-match", "if-modified-since", "if-unmodified-since"),
)
_CORS = {
    f"access-control-{name}"
    for name in ("max-age", "expose-headers", *(f"allow-{what}" for what in _CORS_ALLOW_SUFFIXES))
}
# The addresses are the agent's internal ones, and CORS is the bridge's to decide.
_NOT_TO_CALLER = _in_any_case(
    *_HOP_BY_HOP, *_FRAMING, *_CORS, "location", "content-location", "alt-svc"
)

_NOT_TO_AGENT_DECODED = _in_any_case(*_NOT_TO_AGENT, *DIGEST_HEADERS)
_NOT_TO_CALLER_DECODED = _in_any_case(*_NOT_TO_CALLER, *DIGEST_HEADERS)
_NOT_TO_CALLER_TRANSLATED = _in_any_case(
    *_NOT_TO_CALLER_DECODED, *EXTENSION_HEADER_NAMES, "content-type", "a2a-version"
)


def for_agent(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return _without(
        headers, _NOT_TO_AGENT_DECODED if _CONTENT_ENCODING in headers else _NOT_TO_AGENT
    )


def passed_on(headers: Mapping[str, str], *, same_body: bool) -> CIMultiDict[str]:
    """For a caller who speaks as the agent does."""
    unchanged = same_body and _CONTENT_ENCODING not in headers
    return _without(headers, _NOT_TO_CALLER if unchanged else _NOT_TO_CALLER_DECODED)


def translated(headers: Mapping[str, str], extension_header: str) -> CIMultiDict[str]:
    kept = _without(headers, _NOT_TO_CALLER_TRANSLATED)
    if activated := extensions_in(headers):
        kept[extension_header] = ", ".join(activated)
    return kept


def _without(headers: Mapping[str, str], unwanted: CIMultiDict[None]) -> CIMultiDict[str]:
    kept = CIMultiDict(headers)
    if _CONNECTION in kept:
        for name in ",".join(kept.getall(_CONNECTION)).split(","):
            kept.popall(name.strip(), None)
    for name in filter(unwanted.__contains__, headers):
        kept.popall(name, None)
    if "".join(kept.values()).isascii():
        return kept
    return CIMultiDict([(name, writable(text)) for name, text in kept.items()])
