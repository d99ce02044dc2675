"""Writes reference.md from `mappings/`: python docs/reference.py"""

from collections.abc import Iterable
from pathlib import Path

from a2a_bridge.protocol.errors import KINDS
from a2a_bridge.protocol.vocabulary import ENUMS, ERRORS, OPERATIONS

PAGE = Path(__file__).with_suffix(".md")
VERSIONS = ("1.0", "0.3", "0.1")
DIALECTS = ("1.0", "0.3", "0.3-rest", "0.1")


def table(title: str, heads: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    heads = list(heads)
    cells = [[f"`{cell}`" if cell else "none" for cell in row] for row in rows]
    lines = [f"| {' | '.join(line)} |" for line in (heads, ["---"] * len(heads), *cells)]
    return "\n".join([f"## {title}", "", *lines, ""])


def page() -> str:
    methods = ([name, *map(row.jsonrpc.get, VERSIONS)] for name, row in OPERATIONS.items())
    routes = ([name, *map(row.rest.get, VERSIONS[:2])] for name, row in OPERATIONS.items())
    calls = ([name, *map(row.grpc.get, VERSIONS[:2])] for name, row in OPERATIONS.items())
    statuses = (
        [name, kind.grpc, ERRORS.grpc.to_0_3.get(name, kind.grpc)] for name, kind in KINDS.items()
    )
    values = (map(value.spelling.get, DIALECTS) for value in (ENUMS.states | ENUMS.roles).values())
    errors = (
        [name, row.code, row.reason, *row.http.values()] for name, row in ERRORS.protocol.items()
    )
    faults = ([name, KINDS[name].code, row.status] for name, row in ERRORS.transport.items())
    return "\n".join(
        [
            "# Reference tables\n",
            "`python docs/reference.py` writes this page from [mappings/](../mappings), which also",
            "has [examples](../mappings/examples) of each object in every dialect. The names in",
            "the first columns are the `operation` and `outcome` of the log and the metrics.\n",
            table("JSON-RPC methods", ["Operation", *VERSIONS], methods),
            table("HTTP+JSON routes", ["Operation", *VERSIONS[:2]], routes),
            table("gRPC methods", ["Operation", *VERSIONS[:2]], calls),
            table("States and roles", DIALECTS, values),
            table("Errors", ["Error", "Code", "Reason", "HTTP+JSON 1.0", "HTTP+JSON 0.3"], errors),
            table("Faults between caller and agent", ["Fault", "Code", "HTTP status"], faults),
            table("gRPC statuses", ["Error or fault", *VERSIONS[:2]], statuses),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page())
