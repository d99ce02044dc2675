"""The credentials in a config: those that callers must show, and those that the bridge gets."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from a2a_bridge.config import values as v
from a2a_bridge.config.section import Section, allow_blanks_and_variables, is_word_none

_MAX_NAME_LENGTH = 512


def is_caller_name(text: str) -> bool:
    """Whether it can go into a header or a log line, and come out as the same name."""
    return 0 < len(text) <= _MAX_NAME_LENGTH and text.isprintable() and text == text.strip()


def _caller_name(text: str) -> str:
    if not is_caller_name(text):
        raise ValueError(f"must be a name of up to {_MAX_NAME_LENGTH} printable characters")
    return text


def _api_keys(keys: list[SecretStr]) -> list[SecretStr]:
    texts = [key.get_secret_value() for key in keys]
    if not (texts and all(text and text.isascii() and text.isprintable() for text in texts)):
        raise ValueError("must be a key of printable ASCII characters, or a list of such keys")
    return keys


_Text = Annotated[str, Field(min_length=1)]
_CallerName = Annotated[str, AfterValidator(_caller_name)]
_ApiKeys = Annotated[
    list[SecretStr],
    AfterValidator(_api_keys),
    BeforeValidator(lambda given: [] if given is None else given),
    v.OneOrMore,
]


def _make_keys_optional(schema: dict[str, Any]) -> None:
    """A route may give some of the keys, and `defaults` the others."""
    allow_blanks_and_variables(schema)
    del schema["required"]


class Jwt(Section):
    model_config = ConfigDict(json_schema_extra=_make_keys_optional)

    issuer: str
    """Exactly as tokens have it in `iss`."""
    audience: Annotated[list[_Text], Field(min_length=1), v.OneOrMore]
    """A token's `aud` must name this, or one of these."""
    jwks_url: v.Url | None = None
    """Where the issuer's keys are. Default: where its OpenID Connect metadata says."""
    claim: str = "sub"
    """The claim that names the caller."""
    forward: bool = False
    """Pass the verified token on to the agent."""

    @model_validator(mode="after")
    def _can_find_keys(self) -> Self:
        if not (self.jwks_url or v.is_base_url(self.issuer)):
            raise ValueError("needs jwks_url, or an issuer that is an http:// or https:// URL")
        return self

    @property
    def metadata_url(self) -> str:
        """OpenID Connect Discovery 1.0, section 4."""
        return self.issuer.rstrip("/") + "/.well-known/openid-configuration"


class Auth(Section):
    """Who may call. `auth: none` is held as one with neither `jwt` nor `api_keys`."""

    jwt: Jwt | None = None
    api_keys: dict[_CallerName, _ApiKeys] = Field(default={}, repr=False)
    """Each caller's name, with its key or a list of its keys."""
    api_key_header: v.HeaderName = "X-API-Key"

    @model_validator(mode="after")
    def _names_one_caller_for_a_key(self) -> Self:
        owners: dict[SecretStr, str] = {}
        for name, keys in self.api_keys.items():
            for key in keys:
                if owners.setdefault(key, name) != name:
                    raise ValueError(f"api_keys gives {owners[key]} and {name} the same key")
        return self

    @property
    def is_required(self) -> bool:
        return bool(self.jwt or self.api_keys)

    @property
    def key_is_bearer(self) -> bool:
        return bool(self.api_keys) and self.api_key_header.lower() == "authorization"

    @property
    def headers(self) -> set[str]:
        """Those that callers put these credentials in, in lower case."""
        used = ((self.jwt, "authorization"), (self.api_keys, self.api_key_header.lower()))
        return {header for method, header in used if method}


def _none_or_section(given: Any) -> Any:
    if isinstance(given, str) and not is_word_none(given):
        raise ValueError("must be the word none, or a mapping with jwt or api_keys")
    return {} if is_word_none(given) else given


AuthOrNone = BeforeValidator(_none_or_section)


class OAuth(Section):
    model_config = ConfigDict(json_schema_extra=_make_keys_optional)

    token_url: v.Url
    client_id: str
    client_secret: SecretStr
    scope: Annotated[list[_Text], v.OneOrMore] = []
    """Scopes to ask for, parted by spaces or as a list."""
