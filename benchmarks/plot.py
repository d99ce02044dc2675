"""Draws the ratios. Only this module needs matplotlib."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Ratios = dict[str, dict[str, float]]  # by workload, then by contender

_BARS = {
    "nginx": ("nginx, not translating", "#b8bec6"),
    "bridge": ("a2a-bridge", "#1f6fd0"),
    "sdk": ("proxy on the SDK's conversions", "#e8a33d"),
}
_STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "ratios"}


def draw_ratios(panels: dict[str, Ratios], file: Path) -> None:
    with rc_context(_STYLE):
        figure = Figure(figsize=(8, 4), layout="constrained")
        (row,) = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)
        for axes, (title, ratios) in zip(row, panels.items(), strict=True):
            _draw_bars(axes, ratios)
            _dress(axes, title, list(ratios))
        row[0].invert_yaxis()
        handles, labels = row[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside upper center", ncols=4, frameon=False)
        figure.supxlabel("CPU time (idle: memory) as a multiple of the floor's", fontsize=9)
        figure.savefig(file, dpi=150, metadata={"Date": None})


def _draw_bars(axes: Axes, ratios: Ratios) -> None:
    names = [name for name in _BARS if any(name in row for row in ratios.values())]
    for place, name in enumerate(names):
        label, colour = _BARS[name]
        height = 0.8 / len(names)
        rows = {number: row[name] for number, row in enumerate(ratios.values()) if name in row}
        positions = [number - 0.4 + (place + 0.5) * height for number in rows]
        widths = list(rows.values())
        bars = axes.barh(positions, widths, height, color=colour, label=label)
        backing = {"facecolor": "white", "linewidth": 0, "pad": 0}
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8, bbox=backing)


def _dress(axes: Axes, title: str, workloads: list[str]) -> None:
    axes.axvline(1, color="#555", linewidth=0.8, linestyle=":", label="floor: bare aiohttp")
    axes.set_title(title, fontsize=10)
    axes.set_yticks(range(len(workloads)), workloads)
    axes.tick_params(left=False)
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
