"""The kinds of value in a config, each read the way that people type it."""

import os
import re
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationInfo
from yarl import URL

from a2a_bridge.config.section import is_word_none
from a2a_bridge.config.versions import VersionName, parse_version

Network = IPv4Network | IPv6Network

_ADDRESS = re.compile(r"(?:(?:\[([0-9a-fA-F:.]+)\]|([A-Za-z0-9_.-]*)):)?([0-9]{1,5})")
_BAD_LABEL = re.compile(r"^\.|\.\.|[^.]{64}")
_NEED_NO_ESCAPE = "%/:@!$&'()*+,;=?"
_SECRET_LENGTH = 16
# The hosts that stand for every address, each with the one by which this machine reaches itself.
ANY_HOST = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_RESERVED_PATHS = ("/healthz", "/readyz", "/.well-known", "/~relay")


def host_and_port(address: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(address)
    if not found or int(found[3]) > 65535 or _BAD_LABEL.search(found[1] or found[2] or ""):
        raise ValueError("must be HOST:PORT, such as 127.0.0.1:8080")
    return found[1] or found[2] or ("0.0.0.0" if ":" in address else "127.0.0.1"), int(found[3])


def route_path(text: str) -> str:
    return "/" + text.strip().strip("/")


def exact_url(text: str) -> URL:
    """Keeps the escapes of the path and query as written: to some servers %3A is not a colon."""
    url, parts = URL(text), urlsplit(text)
    path, query = (quote(part, safe=_NEED_NO_ESCAPE) for part in (parts.path, parts.query))
    return URL.build(
        scheme=url.scheme, authority=url.raw_authority, path=path, query_string=query, encoded=True
    )


def _address(text: Any) -> str:
    host_and_port(str(text))
    return str(text)


def _public_address(text: str) -> str:
    if not re.fullmatch(r"(\[[0-9a-fA-F:.]+\]|[A-Za-z0-9_.-]+):[0-9]{1,5}", text):
        raise ValueError("must be HOST:PORT with no scheme, which gRPC clients cannot dial")
    return _address(text)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _url(text: str) -> str:
    url = URL(text)
    if url.scheme not in ("http", "https") or not url.host or re.search(r"\s", text):
        raise ValueError("must be a URL that starts with http:// or https://")
    if _BAD_LABEL.search(url.raw_host or ""):
        raise ValueError("must have a valid host name")
    if url.user or url.password or url.fragment:
        raise ValueError("must hold no user, password or fragment; credentials go in agent.headers")
    return str(exact_url(text))


def _url_or_path(text: str) -> str:
    return text if text.startswith("/") and not text.startswith("//") else _url(text)


def _redis_url(text: str) -> str:
    if not re.fullmatch(r"(rediss?|unix)://\S+", text):
        raise ValueError("must start with redis://, rediss:// or unix://")
    try:
        _ = urlsplit(text).port
    except ValueError:  # its own words could quote the password
        raise ValueError("has a bad port, or a password that needs percent-encoding") from None
    return text


def _secret(secret: SecretStr) -> SecretStr:
    if len(secret) < _SECRET_LENGTH:
        raise ValueError(f"must have at least {_SECRET_LENGTH} characters")
    return secret


def _base_url(text: str) -> str:
    if "?" in text:
        raise ValueError("must hold no query")
    return _url(text).rstrip("/")


def is_base_url(text: str) -> bool:
    try:
        return bool(_base_url(text))
    except ValueError:
        return False


def _origin(text: str) -> str:
    if text == "*":
        return text
    if "*" in text or URL(_base_url(text)).path != "/":
        raise ValueError("must be an origin with no path or wildcard, such as https://app.example")
    return str(URL(text).origin())


def _route_path(text: str) -> str:
    path = route_path(text)
    if not re.fullmatch(r"/|(/(?!\.\.?(/|$))[A-Za-z0-9._~-]+)+", path):
        raise ValueError("may hold only letters, digits and . _ ~ - between its slashes")
    if any(f"{path}/".startswith(f"{reserved}/") for reserved in _RESERVED_PATHS):
        raise ValueError("is one of the bridge's own paths")
    return path


def _network(text: str) -> str:
    try:
        return str(ip_network(text, strict=False))
    except ValueError:
        raise ValueError("must be an IP address or a network, such as 10.0.0.0/8") from None


def _host_or_network(text: str) -> str:
    if re.fullmatch(r"(?=.*[A-Za-z])[A-Za-z0-9_.-]+", text):
        return text.lower().rstrip(".")
    try:
        return _network(text)
    except ValueError:
        raise ValueError("must be a host name, an IP address or a network, with no port") from None


def _located(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / os.path.expanduser(path)).absolute()


def _existing(path: Path) -> Path:
    if "PRIVATE KEY" in str(path) or "\n" in str(path):
        raise ValueError("must be the path of a file, not its content")
    try:
        if not path.is_file():
            raise ValueError(f"there is no file {path}")
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    return path


def _version(given: Any) -> str:
    return parse_version(str(given))


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str | float) else given


def _binding(given: Any) -> str:
    text = str(given).strip().lower()
    return {"rest": "http+json", "json-rpc": "jsonrpc"}.get(text, text)


def _matching(pattern: str, complaint: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(complaint)
        return text

    return AfterValidator(check)


AnyCase = BeforeValidator(lambda given: str(given).strip().lower())
OneOrMore = BeforeValidator(_listed, list[str] | str)

Address = Annotated[str, BeforeValidator(_address, str | int)]
PublicAddress = Annotated[str, AfterValidator(_public_address)]
Url = Annotated[str, AfterValidator(_url)]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
UrlOrPath = Annotated[str, AfterValidator(_url_or_path)]
Origin = Annotated[str, AfterValidator(_origin)]
RoutePath = Annotated[str, AfterValidator(_route_path)]
RouteName = Annotated[
    str, _matching(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", "must be up to 63 letters, digits or . _ -")
]
NetworkText = Annotated[str, AfterValidator(_network)]
HostOrNetwork = Annotated[str, AfterValidator(_host_or_network)]
Folder = Annotated[Path, AfterValidator(_located)]
File = Annotated[Folder, AfterValidator(_existing)]
HeaderName = Annotated[str, _matching(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", "is not a header name")]
# `none` removes a default. Where there is none to remove, it must not become a header's name.
OptionalHeaderName = Annotated[
    HeaderName | None, BeforeValidator(lambda given: None if is_word_none(given) else given)
]
HeaderValue = Annotated[str, _matching(r"[^\x00-\x08\x0a-\x1f\x7f]*", "must be a single line")]
RedisUrl = Annotated[str, AfterValidator(_redis_url)]
Secret = Annotated[SecretStr, AfterValidator(_secret)]
Seconds = Annotated[float, Field(gt=0, le=10**9)]
Count = Annotated[int, Field(gt=0)]
Version = Annotated[VersionName, BeforeValidator(_version)]
Versions = Annotated[
    list[Version],
    Field(min_length=1),
    BeforeValidator(_listed, list[Version | float] | Version | float),
]
_AgentVersion = Literal["auto", VersionName]
AgentVersion = Annotated[_AgentVersion, BeforeValidator(_version, _AgentVersion | float)]
AgentBinding = Annotated[Literal["auto", "jsonrpc", "http+json", "grpc"], BeforeValidator(_binding)]
Base64Depth = Annotated[Literal["auto", "once", "twice"], AnyCase]
