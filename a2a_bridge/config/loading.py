"""Reads a config, expands its variables, and collects every fault with its YAML path."""

import os
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor

from a2a_bridge.config.defaults import PER_ROUTE_KEYS, YamlPath, where_written, with_defaults
from a2a_bridge.config.lending import lending_faults
from a2a_bridge.config.models import Config, keys_under
from a2a_bridge.config.section import is_blank, with_lowercase_keys
from a2a_bridge.config.values import route_path

Fault = tuple[YamlPath, str]

# An escape, or a variable, or else an opening that is neither.
_VARIABLE = re.compile(r"(\$\$\{)|\$\{(?: *(\w+) *(?::-((?:(?!\$\{)[^}])*))?\})?")
_BAD_VARIABLE = "may hold ${VAR} or ${VAR:-fallback}, unnested; write $${ for a literal ${"
_MAX_VALUES = 100_000  # YAML aliases can make a small file stand for a huge one
_WORDING = {
    "missing": "is required",
    "model_type": "must be a mapping of keys to values",
    "dict_type": "must be a mapping of keys to values",
    "list_type": "must be a list",
}


class ConfigError(ValueError):
    """The config cannot be used. `faults` has a line for each reason."""

    def __init__(self, faults: list[str]) -> None:
        super().__init__("\n".join(faults))
        self.faults = faults


def load_config(source: str | os.PathLike[str] | Mapping[str, Any]) -> Config:
    """Validates a YAML file, or a mapping with the same keys. Raises `ConfigError`."""
    if isinstance(source, Mapping):
        return _validated(dict(source), Path())
    return _validated(_read(Path(source)), Path(source).parent)


class _ScalarsAsTyped(SafeConstructor):
    """Keeps YAML scalars as text, so that 1.10 and 007 do not become 1.1 and 7."""


for _tag in ("int", "float", "bool", "timestamp"):
    _ScalarsAsTyped.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_scalar)


def _read(path: Path) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _ScalarsAsTyped
    try:
        text = path.read_bytes()
        content = yaml.load(text)
    except OSError as error:
        raise ConfigError([f"cannot be read: {error.strerror}"]) from None
    except Exception as error:  # the parser lets many kinds through besides its own
        hint = "; the file holds a no-break space" if "\xa0".encode() in text else ""
        raise ConfigError([_describe_yaml(error) + hint]) from None
    return {} if content is None else content


def _describe_yaml(error: Exception) -> str:
    """Without the snippet that the parser would quote, which could hold a secret."""
    mark = getattr(error, "problem_mark", None)
    problem = str(getattr(error, "problem", None) or getattr(error, "reason", "cannot be parsed"))
    if isinstance(error, DuplicateKeyError):
        problem = problem.partition(" with value")[0]
    problem = re.sub(r"\b(alias|tag|handle) ['\"].*", r"\1; put the value in quotes", problem)
    where = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
    return f"{where}not valid YAML in UTF-8: {problem}"


def _validated(content: Any, folder: Path) -> Config:
    expansion = _Expansion()
    written = expansion.expand(content, ())
    content, found = with_defaults(written), list[Fault]()
    unexpanded = {_dotted(yaml_path).lower() for yaml_path, _ in expansion.faults}
    try:
        config = Config.model_validate(content, context={"folder": folder})
    except ValidationError as error:
        found += map(_describe, error.errors())
    found += _conflicts(with_lowercase_keys(content))
    found += _grpc_conflicts(with_lowercase_keys(content))
    # A fault in `defaults` is one fault, however many routes have it.
    found = [(where_written(yaml_path, written), problem) for yaml_path, problem in found]
    found = [fault for fault in dict.fromkeys(found) if _dotted(fault[0]).lower() not in unexpanded]
    faults = [f"{_dotted(yaml_path)}: {problem}" for yaml_path, problem in expansion.faults + found]
    if faults := faults or lending_faults(config):
        raise ConfigError(faults)
    return config


class _Expansion:
    """Variables expand after parsing, so that their content is never taken for YAML."""

    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self._seen = 0

    def expand(self, value: Any, yaml_path: YamlPath) -> Any:
        self._seen += 1
        if self._seen > _MAX_VALUES or len(yaml_path) > 20:
            raise ConfigError(
                [f"{_dotted(yaml_path[:4])}: the config is too large or refers to itself"]
            )
        if isinstance(value, dict):
            return {key: self.expand(item, (*yaml_path, str(key))) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item, (*yaml_path, index)) for index, item in enumerate(value)]
        if isinstance(value, str):
            return _VARIABLE.sub(lambda found: self._value(found, yaml_path), value).strip()
        return value

    def _value(self, found: re.Match[str], yaml_path: YamlPath) -> str:
        escaped, name, default = found.groups()
        if escaped:
            return "${"
        if name is None:
            self.faults.append((yaml_path, _BAD_VARIABLE))
            return found[0]
        value = os.environ.get(name) or default
        if value is None:
            self.faults.append(
                (yaml_path, f"the environment variable {name} is not set, or is empty")
            )
        return found[0] if value is None else value


def _describe(error: ErrorDetails) -> Fault:
    yaml_path = tuple(step for step in error["loc"] if step != "[key]")
    if error["type"] == "extra_forbidden":
        close = get_close_matches(str(yaml_path[-1]), keys_under(yaml_path[:-1]), n=1, cutoff=0.75)
        return yaml_path, "is not a known key here" + (
            f"; did you mean {close[0]}?" if close else ""
        )
    message = error["msg"].removeprefix("Value error, ")
    return yaml_path, _WORDING.get(error["type"]) or re.sub(
        r"^(Input|List|Value) should", "must", message
    )


def _conflicts(content: dict[str, Any]) -> Iterator[Fault]:
    """Checked on the raw values, so that other faults do not hide these."""
    if content.get("store") and not content.get("secret"):
        yield ("secret",), "is required with store, since every replica needs the same one"
    if not is_blank(content.get("signing")) and not content.get("public_url"):
        yield ("public_url",), "is required with signing: a request's Host must never be signed"
    for key in with_lowercase_keys(content.get("defaults")):
        if key in PER_ROUTE_KEYS:
            yield ("defaults", key), "cannot be shared; set it on each route"
    given = content.get("routes")
    routes = map(with_lowercase_keys, given if isinstance(given, list) else [])
    taken: dict[tuple[str, str], int] = {}
    for index, route in enumerate(routes):
        if _names_no_credentials(route.get("auth")):
            yield ("routes", index, "auth"), "needs jwt or api_keys; to let anyone call, write none"
        name = str(route.get("name") or "")
        claims = {"name": name, "path": route_path(str(route.get("path") or name))}
        for key, claim in claims.items() if name else ():
            if taken.setdefault((key, claim), index) != index:
                yield ("routes", index, key), f"{claim} is also that of routes[{taken[key, claim]}]"
                break


def _grpc_conflicts(content: dict[str, Any]) -> Iterator[Fault]:
    routes = content["routes"] if isinstance(content.get("routes"), list) else []
    owners: dict[YamlPath, Any] = {(): content} | {
        ("routes", n): one for n, one in enumerate(routes)
    }
    taken = {str(content.get("listen")): "listen"}
    for yaml_path, owner in owners.items():
        if listen := (keys := with_lowercase_keys(with_lowercase_keys(owner).get("grpc"))).get(
            "listen"
        ):
            own = _dotted((*yaml_path, "grpc", "listen"))
            if (first := taken.setdefault(str(listen), own)) != own:
                yield (*yaml_path, "grpc", "listen"), f"{listen} is also the address of {first}"
            if content.get("public_url") and not keys.get("public_address"):
                problem = "is required with public_url, since cards cannot tell it from that"
                yield (*yaml_path, "grpc", "public_address"), problem


def _names_no_credentials(auth: Any) -> bool:
    """Such a section would count as not set, and leave open a route that was meant to be closed."""
    keys = with_lowercase_keys(auth)
    return isinstance(auth, dict) and is_blank(keys.get("jwt")) and is_blank(keys.get("api_keys"))


def _dotted(yaml_path: YamlPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in yaml_path)
    return "".join(steps).removeprefix(".") or "the top level"
