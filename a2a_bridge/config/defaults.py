"""Fills in each route from `defaults`. It works on the raw values, since either may be partial."""

from typing import Any

from a2a_bridge.config.section import is_blank, is_word_none, with_lowercase_keys

YamlPath = tuple[str | int, ...]

# No two routes can share these.
PER_ROUTE_KEYS = ("name", "path", "upstream", "grpc")
# The keys under these are names that the operator chose, so a blank value is not "not set".
_FREE_FORM_MAPS = ("headers", "api_keys")


def with_defaults(content: Any) -> Any:
    """The whole config, with each route as if it had been written out."""
    top = with_lowercase_keys(content)
    defaults, routes = top.get("defaults"), top.get("routes")
    if not (isinstance(defaults, dict) and isinstance(routes, list)):
        return content
    shared = {key: value for key, value in defaults.items() if _plain(key) not in PER_ROUTE_KEYS}
    filled = [_merged(shared, route) if isinstance(route, dict) else route for route in routes]
    return {key: filled if _plain(key) == "routes" else value for key, value in content.items()}


def _merged(shared: dict[Any, Any], own: dict[Any, Any], parent: str = "") -> dict[Any, Any]:
    usual, overridden = with_lowercase_keys(shared), with_lowercase_keys(own)
    merged = {key: value for key, value in shared.items() if _plain(key) not in overridden}
    for key, value in own.items():
        name = _plain(key)
        if name not in usual:
            merged[key] = value
        elif isinstance(value, dict) and isinstance(usual[name], dict):
            merged[key] = _merged(usual[name], value, name)
        elif parent not in _FREE_FORM_MAPS and not isinstance(value, dict) and is_blank(value):
            merged[key] = usual[name]
        elif name == "auth" or not is_word_none(value):  # Elsewhere it only removes the default.
            merged[key] = value
    return merged


def where_written(path: YamlPath, content: Any) -> YamlPath:
    """The path of a route's fault, or its path in `defaults` if the route got it from there."""
    if len(path) < 3 or path[0] != "routes" or not isinstance(path[1], int):
        return path
    top = with_lowercase_keys(content)
    own, shared = top["routes"][path[1]], top.get("defaults")
    for step in map(_plain, path[2:] if path[2] not in PER_ROUTE_KEYS else ()):
        own, shared = with_lowercase_keys(own).get(step), with_lowercase_keys(shared).get(step)
        if own in (None, ""):
            return path if shared is None else ("defaults", *path[2:])
    return path


def _plain(key: Any) -> str:
    return str(key).strip().lower()
