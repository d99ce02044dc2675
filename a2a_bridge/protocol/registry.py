"""Every version, dialect and binding. Layers above take their versions from here."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from a2a_bridge.config.versions import parse_version
from a2a_bridge.protocol.bindings import GRPC, Binding, JsonRpc, Rest
from a2a_bridge.protocol.bindings.rest import routes_of
from a2a_bridge.protocol.dialects import shapes, v0_1, v0_3, v0_3_rest, v1_0
from a2a_bridge.protocol.dialects.v1_0 import Dialect
from a2a_bridge.protocol.hub import Operation

V1_0 = v1_0.Dialect()
V0_3 = v0_3.V03()
V0_3_REST = v0_3_rest.V03Proto(base64_twice=False)
V0_1 = v0_1.V01()
DIALECTS = {dialect.name: dialect for dialect in (V1_0, V0_3, V0_3_REST, V0_1)}

NEWEST = V1_0.version
VERSION_0_3 = V0_3.version
# A request or a card that names no version is in this one (1.0, 3.6.2).
DEFAULT_VERSION = VERSION_0_3
OLDEST = V0_1.version
# These read, cancel and subscribe with the same methods, so no such call tells them apart.
SHARES_METHOD_NAMES = {VERSION_0_3: OLDEST, OLDEST: VERSION_0_3}

# Each table of bindings is by version, newest first.
JSONRPC = {dialect.version: JsonRpc(dialect) for dialect in (V1_0, V0_3, V0_1)}
REST_1_0 = Rest(V1_0)
REST_0_3 = Rest(V0_3_REST)
REST_0_3_TWICE = Rest(v0_3_rest.V03Proto(base64_twice=True))
# Before 0.3 the extended card was a plain document, not a method.
EXTENDED_CARD_0_2 = routes_of("0.2")[Operation.EXTENDED_CARD]


def bindings_named(name: str, base64: str = "once") -> Mapping[str, Binding]:
    """`name` is a binding's in cards, and `base64` says how often 0.3 encodes a file."""
    if name == Rest.name:
        return {
            NEWEST: REST_1_0,
            VERSION_0_3: REST_0_3_TWICE if base64 == "twice" else REST_0_3,
        }
    if name == GRPC:
        return _grpc_bindings()[base64 != "once"]
    return JSONRPC if name == JsonRpc.name else {}


@cache
def _grpc_bindings() -> tuple[Mapping[str, Binding], Mapping[str, Binding]]:
    """With 0.3's files as they are, and as the base64 text that most SDKs put in their place."""
    from a2a_bridge.protocol.bindings.grpc.binding import Grpc

    newest = Grpc(V1_0)
    once, twice = Grpc(REST_0_3.dialect), Grpc(REST_0_3_TWICE.dialect)
    return {NEWEST: newest, VERSION_0_3: once}, {NEWEST: newest, VERSION_0_3: twice}


def served_as(stated: str) -> str:
    """The version that a header or a card means. A later 1.x only adds to 1.0."""
    version = stated if stated in JSONRPC or not stated else parse_version(stated)
    major, _, minor = version.partition(".")
    return NEWEST if major == "1" and minor.isdigit() else version


def versions_to_try(claimed: str, *, has_card: bool, looks_oldest: bool) -> list[str]:
    """For discovery, likeliest first. 0.1 and 0.3 answer a probe alike, so one is left out."""
    if claimed == OLDEST or (looks_oldest and not claimed):
        return [OLDEST, NEWEST]
    return [NEWEST, VERSION_0_3] if claimed == NEWEST or not has_card else [VERSION_0_3, NEWEST]


def recognise(value: Any) -> Dialect:
    """The dialect of an object whose sender is unknown. 0.3's reader copes best with a mixture."""
    possible = shapes.possible_dialects(value, wrapped=None)
    return next((dialect for name, dialect in DIALECTS.items() if name in possible), V0_3)
