"""What a part found: Markdown tables for the reader, and raw figures for the record."""

import json
import platform
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.processes import CACHE, CORES


@dataclass
class Report:
    tables: list[str] = field(default_factory=list)
    raw: dict[str, Any] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # wrong behaviour; a slow figure is not one

    def add_table(self, title: str, columns: list[str], rows: Iterable[Sequence[object]]) -> None:
        rule = ["---", *["--:"] * (len(columns) - 1)]
        lines = (f"| {' | '.join(map(str, cells))} |" for cells in (columns, rule, *rows))
        self.tables.append("\n".join([f"### {title}", "", *lines]))

    def markdown(self) -> str:
        return "\n\n".join([*self.tables, *(f"FAULT: {fault}" for fault in self.faults)])

    def save(self, part: str) -> Path:
        file = CACHE / f"{part}-{time.strftime('%Y%m%d-%H%M%S')}.json"
        record = {"machine": machine(), "faults": self.faults, "results": _plain(self.raw)}
        file.write_text(json.dumps(record))
        return file


def machine() -> str:
    cpu_info = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in cpu_info if line.startswith("model name"))
    libraries = ", ".join(f"{name} {version(name)}" for name in ("aiohttp", "uvloop"))
    processor = next(models, platform.machine())
    return f"{processor}, {len(CORES)} cores; Python {platform.python_version()}, {libraries}"


def duration(seconds: float) -> str:
    if abs(seconds) >= 0.002:
        return f"{seconds * 1e3:,.1f} ms"
    return f"{seconds * 1e6:,.{2 if abs(seconds) < 20e-6 else 0}f} µs"


def size(count: float) -> str:
    return f"{count / 1e6:,.1f} MB" if abs(count) >= 1e6 else f"{count / 1e3:,.1f} KB"


def _plain(value: Any) -> Any:
    """Named tuples keep their names, which `json` would drop."""
    if hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value
