"""Loads the tables in `mappings/` and derives their reverse directions."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter
from ruamel.yaml import YAML


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class OperationNames(_Table):
    jsonrpc: dict[str, str]
    rest: dict[str, str]
    grpc: dict[str, str]


class EnumValue(_Table):
    number: int
    phase: Literal["active", "interrupted", "terminal"] | None = None
    spelling: dict[str, str]

    @property
    def hub(self) -> str:
        return self.spelling["1.0"]


class Enums(_Table):
    states: dict[str, EnumValue]
    roles: dict[str, EnumValue]
    events: dict[str, str]
    schemes: dict[str, str]
    extension_headers: dict[str, str]


class ProtocolError(_Table):
    code: int
    reason: str
    grpc: str
    http: dict[str, int]


class TransportError(_Table):
    like: str
    status: int
    grpc: str


class GrpcErrors(_Table):
    to_0_3: dict[str, str]
    names: dict[str, str]
    by_status: dict[str, dict[str, str]]
    transport: dict[str, str]


class Errors(_Table):
    protocol: dict[str, ProtocolError]
    transport: dict[str, TransportError]
    by_status: dict[int, str]
    grpc: GrpcErrors
    from_go: dict[int, str]
    from_0_1: dict[int, str]
    to_0_1: dict[str, str]


# The wheel holds the folder inside the package; a checkout holds it beside the package.
_PACKAGE = Path(__file__).parents[1]
FOLDER = (_PACKAGE if (_PACKAGE / "mappings").is_dir() else _PACKAGE.parent) / "mappings"


def _load(name: str) -> Any:
    return YAML(typ="safe").load(FOLDER / f"{name}.yaml")


OPERATIONS = TypeAdapter(dict[str, OperationNames]).validate_python(_load("operations"))
ENUMS = Enums.model_validate(_load("enums"))
ERRORS = Errors.model_validate(_load("errors"))


def hub_to_dialect(values: dict[str, EnumValue], dialect: str) -> dict[str, str]:
    """From the hub's spelling to one dialect's."""
    return {value.hub: value.spelling[dialect] for value in values.values()}


def any_to_hub(values: dict[str, EnumValue]) -> dict[str, str]:
    """From every dialect's spelling, and the protobuf number, to the hub's spelling."""
    return {
        spelling: value.hub
        for value in reversed(values.values())
        for spelling in (*value.spelling.values(), str(value.number))
    }
