"""Every config key, with its default and its meaning."""

import os
import ssl
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from platformdirs import user_state_path
from pydantic import Field, model_validator

from a2a_bridge.config import values as v
from a2a_bridge.config.auth import Auth, AuthOrNone, OAuth
from a2a_bridge.config.grpc import NEEDS_GRPC_EXTRA, GrpcConfig, has_grpc_extra
from a2a_bridge.config.instances import Instance, Upstream
from a2a_bridge.config.keys import SigningKey, load_tls_files, signing_key
from a2a_bridge.config.section import Section, with_lowercase_keys


class Limits(Section):
    body_bytes: v.Count = 32 * 1024 * 1024
    """The largest request, reply, card or single event, after decompression."""
    concurrent_calls: v.Count = 10_000
    """Calls and streams under way on one route."""


class ProcessLimits(Limits):
    buffered_bytes: v.Count = 512 * 1024 * 1024
    """All the bodies that the process holds at once, after decompression."""


class Timeouts(Section):
    connect: v.Seconds = 5
    """To connect to an agent or a webhook."""
    request: v.Seconds = 30
    """For a caller to send its request, and for an agent to answer what `reply` leaves out."""
    reply: v.Seconds = 600
    """For an agent to answer a message or an extension's method, or to start a stream."""
    stream_idle: v.Seconds = 3600
    """The longest that a stream may stand still, on either side."""
    heartbeat: v.Seconds = 15
    """Between the comments that keep a quiet stream open."""
    drain: v.Seconds = 25
    """For calls to finish when the bridge stops."""


class ListenerTls(Section):
    cert_file: v.File
    key_file: v.File
    client_ca_file: v.File | None = None
    """If set, callers must present a certificate that this CA signed."""

    @model_validator(mode="after")
    def _loads(self) -> Self:
        self.context()
        return self

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.verify_mode = ssl.CERT_REQUIRED if self.client_ca_file else ssl.CERT_NONE
        return load_tls_files(context, self.client_ca_file, self.cert_file, self.key_file)


class AgentTls(Section):
    ca_file: v.File | None = None
    """Trusted in place of the system's CAs."""
    cert_file: v.File | None = None
    key_file: v.File | None = None

    @model_validator(mode="after")
    def _loads(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        self.context()
        return self

    def context(self) -> ssl.SSLContext:
        own_ca = self.ca_file is not None
        context = (
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if own_ca else ssl.create_default_context()
        )
        return load_tls_files(context, self.ca_file, self.cert_file, self.key_file)


class Signing(Section):
    key_file: v.File
    """An unencrypted private key in PEM: EC, RSA or Ed25519."""
    key_id: str
    _key: SigningKey

    @model_validator(mode="after")
    def _loads(self) -> Self:
        self._key = signing_key(self.key_file)
        return self

    @property
    def key(self) -> SigningKey:
        return self._key


class Admin(Section):
    listen: v.Address | None = None
    """Where /metrics and the migration page are served. Off unless set."""
    tap_content: bool = False
    """Let `tap` show what messages hold, to whoever can reach the admin listener."""


class Log(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], v.AnyCase] = "info"
    format: Annotated[Literal["auto", "json", "console"], v.AnyCase] = "auto"
    """`auto` is console on a terminal, else JSON."""


class Cors(Section):
    origins: Annotated[list[v.Origin], v.OneOrMore] = []
    """Browser origins that may call. `*` allows any, without cookies."""


class Push(Section):
    relay_url: v.BaseUrl | None = None
    """The bridge's URL as agents reach it. Default: public_url, else its own address."""
    allow_hosts: Annotated[list[v.HostOrNetwork], v.OneOrMore] = []
    """Names and networks that webhooks may be on, though they are not public."""
    allow_public: bool = True
    """Whether webhooks may be on any public address."""


class AgentConfig(Section):
    version: v.AgentVersion = "auto"
    binding: v.AgentBinding = "auto"
    endpoint: v.UrlOrPath | None = None
    """Where calls go, as a URL or as a path on the upstream's origin."""
    card_url: v.UrlOrPath | None = None
    """Where the card is, if not at a well-known path."""
    headers: dict[v.HeaderName, v.HeaderValue] = Field(default={}, repr=False)
    """Sent to the agent on every request, in place of the caller's."""
    oauth: OAuth | None = None
    """Client credentials, with which the bridge gets its own token for the agent."""
    token_file: v.File | None = None
    """Holds a bearer token for the agent, which something else renews."""
    caller_header: v.OptionalHeaderName = None
    """Tells the agent the verified caller's name."""
    rest_base64: v.Base64Depth = "auto"
    """How often a 0.3 agent encodes files on HTTP+JSON and gRPC: once, or twice as Python does."""
    tls: AgentTls | None = None

    @model_validator(mode="after")
    def _check_version_and_binding(self) -> Self:
        if self.version == "0.1" and self.binding in ("http+json", "grpc"):
            raise ValueError(f"version 0.1 has no {self.binding} binding")
        if self.binding == "grpc" and not has_grpc_extra():
            raise ValueError(f"binding grpc {NEEDS_GRPC_EXTRA}")
        return self

    @model_validator(mode="after")
    def _sets_each_header_once(self) -> Self:
        names = [name.lower() for name in (*self.headers, self.caller_header) if name]
        names += ["authorization" for source in (self.oauth, self.token_file) if source]
        for name in ("authorization", (self.caller_header or "").lower()):
            if names.count(name) > 1:
                keys = "headers, oauth, token_file and caller_header"
                raise ValueError(f"only one of {keys} may set the header {name}")
        return self

    @property
    def lends_authorization(self) -> bool:
        has_header = "authorization" in with_lowercase_keys(self.headers)
        return bool(has_header or self.oauth or self.token_file)


class RouteConfig(Section):
    name: v.RouteName
    upstream: Upstream
    """The agent's base URL, or a list of its instances. All else is discovered."""
    path: v.RoutePath | None = None
    """Default: /<name>. The longest matching prefix wins."""
    versions: v.Versions = ["1.0", "0.3", "0.1"]
    """Offered to callers."""
    always_wait: bool = False
    """Ignore a caller's wish not to wait."""
    auth: Annotated[Auth | None, AuthOrNone] = None
    """The credentials that callers must show, or the word none."""
    caller_header: v.OptionalHeaderName = None
    """Names the caller. Honoured from trusted_proxies only, else stripped."""
    ownership: Annotated[Literal["auto", "bridge", "agent"], v.AnyCase] = "auto"
    """Who keeps callers from each other's tasks. `auto` is the bridge if callers are verified."""
    list_anonymous_tasks: bool = False
    """Let callers with no identity list every anonymous task."""
    rest_base64: v.Base64Depth = "auto"
    """How often 0.3 callers encode files on HTTP+JSON and gRPC: once, or twice as Python does."""
    mend: bool = False
    """Check, repair and keep promises for callers in the agent's own version too."""
    emulate: Annotated[list[Annotated[Literal["streaming", "push"], v.AnyCase]], v.OneOrMore] = []
    """What the bridge supplies by reading tasks, if the agent's card does not offer it."""
    grpc: GrpcConfig | None = None
    """A gRPC listener for this route alone. 0.3 callers need one, unless the route is at /."""
    agent: AgentConfig = AgentConfig()
    limits: Limits = Limits()
    timeouts: Timeouts = Timeouts()

    @model_validator(mode="after")
    def _check_and_sort(self) -> Self:
        if self.path is None and self.name in ("healthz", "readyz"):
            raise ValueError(f"/{self.name} is one of the bridge's own paths; set another path")
        if self.auth and self.auth.jwt and self.auth.jwt.forward and self.agent.lends_authorization:
            raise ValueError("auth.jwt.forward cannot work, since agent sets Authorization itself")
        for key in ("endpoint", "card_url") if len(self.instances) > 1 else ():
            if not (getattr(self.agent, key) or "/").startswith("/"):
                raise ValueError(f"agent.{key} must be a path, since each instance has its own")
        self.versions = sorted(set(self.versions), reverse=True)
        return self

    @property
    def instances(self) -> list[Instance]:
        """Empty behind a single URL."""
        return [] if isinstance(self.upstream, str) else self.upstream

    @property
    def url(self) -> str:
        """The agent's base URL, or that of its first instance."""
        return self.upstream if isinstance(self.upstream, str) else self.upstream[0].url

    def for_instance(self, instance: Instance) -> Self:
        return self.model_copy(update={"upstream": instance.url})

    @property
    def checks_owners(self) -> bool:
        return self.ownership == "bridge" or (self.ownership == "auto" and self.verifies_callers)

    @property
    def lists_from_index(self) -> bool:
        """An agent's own list would lack other instances' tasks, or hold other callers'."""
        jwt = self.auth.jwt if self.auth else None
        names_callers = self.agent.caller_header or self.caller_header or (jwt and jwt.forward)
        agent_sees_one_identity = self.lends_credentials and not (
            self.ownership == "agent" and names_callers
        )
        return self.checks_owners or agent_sees_one_identity or bool(self.instances)

    @property
    def prefix(self) -> str:
        """The path with no closing slash, so blank for the root."""
        return (self.path or f"/{self.name}").rstrip("/")

    @property
    def verifies_callers(self) -> bool:
        """Whether callers have names. A call that a trusted proxy does not name has none."""
        return bool(self.caller_header or (self.auth and self.auth.is_required))

    @property
    def lends_credentials(self) -> bool:
        """Whether the agent may take all callers for one. Any fixed header could be a secret."""
        agent, tls = self.agent, self.agent.tls
        return bool(agent.headers or agent.lends_authorization or (tls and tls.cert_file))


def default_listen() -> str:
    return os.environ.get("A2A_BRIDGE_LISTEN") or "127.0.0.1:8080"


def _default_state_dir() -> Path:
    return Path(os.environ.get("A2A_BRIDGE_STATE_DIR") or user_state_path("a2a-bridge")).absolute()


class Config(Section):
    """The configuration of a2a-bridge."""

    listen: v.Address = Field(default_factory=default_listen)
    """Default: $A2A_BRIDGE_LISTEN, else 127.0.0.1:8080."""
    public_url: v.BaseUrl | None = None
    """The bridge's URL in cards. Default: each request's own scheme and Host."""
    trusted_proxies: Annotated[list[v.NetworkText], v.OneOrMore] = []
    """Only these may set Forwarded, X-Forwarded-* and a route's caller_header."""
    state_dir: v.Folder = Field(default_factory=_default_state_dir)
    """Default: $A2A_BRIDGE_STATE_DIR, else the platform's per-user state folder."""
    store: v.RedisUrl | None = Field(default=None, repr=False)
    """A Redis or Valkey URL, for replicas. Default: SQLite in state_dir."""
    secret: v.Secret | None = None
    """Keys all that is stored. Default: made once and kept in state_dir. Required with Redis."""
    grpc: GrpcConfig | None = None
    """A gRPC listener for all routes. A call's tenant names its route."""
    tls: ListenerTls | None = None
    signing: Signing | None = None
    admin: Admin = Admin()
    log: Log = Log()
    cors: Cors = Cors()
    retention: v.Seconds = 30 * 24 * 3600
    """Seconds from last use, for all that is stored but undelivered notifications."""
    limits: ProcessLimits = ProcessLimits()
    timeouts: Timeouts = Timeouts()
    push: Push = Push()
    defaults: dict[str, Any] = Field(default={}, repr=False)
    """Any key of a route but name, path, upstream and grpc. A route's own wins, key by key."""
    routes: list[RouteConfig] = Field(min_length=1)

    @model_validator(mode="after")
    def _inherit(self) -> Self:
        shared = Limits(**self.limits.model_dump(include=set(Limits.model_fields)))
        for route in self.routes:
            route.limits = shared.model_copy(update=_set_in(route.limits))
            route.timeouts = self.timeouts.model_copy(update=_set_in(route.timeouts))
        # The default of `buffered_bytes` is raised to fit the largest `body_bytes`.
        if "buffered_bytes" not in self.limits.model_fields_set:
            sizes = (route.limits.body_bytes for route in self.routes)
            self.limits.buffered_bytes = max(self.limits.buffered_bytes, *sizes)
        return self

    @property
    def default_route(self) -> RouteConfig | None:
        """Where a call on the shared gRPC listener goes if it names no route."""
        at_root = (route for route in self.routes if not route.prefix)
        return self.routes[0] if len(self.routes) == 1 else next(at_root, None)


def keys_under(path: tuple[str | int, ...]) -> list[str]:
    """The keys of the section at a YAML path."""
    section: Any = Config
    for step in path:
        if isinstance(step, str):
            section = section.model_fields[step].annotation
            while get_args(section):
                section = get_args(section)[0]  # out of a list, or an optional
    return list(section.model_fields)


def _set_in(section: Section) -> dict[str, Any]:
    return section.model_dump(exclude_unset=True)
