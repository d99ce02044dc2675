"""Traffic over time as stacked bars, laid out for an SVG that stretches to any width."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from a2a_bridge.protocol.registry import JSONRPC
from a2a_bridge.telemetry.evidence.traffic import Counts, Periods, add_counts, calls_key

HEIGHT = 100
VERSIONS = list(JSONRPC)


@dataclass
class Series:
    version: str
    is_needed: bool
    calls: int = 0
    svg_path: str = ""  # It is the SVG path of all its bars, each of which has one unit of width.


@dataclass
class Chart:
    start: int
    step: int
    bars: Mapping[int, Counts]  # The keys are their places, and empty ones are left out.
    width: int
    peak: int
    series: list[Series]


def chart_of(periods: Periods, step: int, width: int, now: float) -> Chart:
    """`width` bars of `step` seconds, the last of which holds `now`."""
    start = (int(now // step) + 1 - width) * step
    bars: defaultdict[int, Counts] = defaultdict(dict)
    for at, counts in periods.items():
        if 0 <= (place := (at - start) // step) < width:
            add_counts(bars[place], counts)
    # The calls that needed the bridge stand on the axis, where their heights can be compared.
    series = {
        calls_key(version, is_needed=is_needed): Series(version, is_needed)
        for is_needed in (True, False)
        for version in VERSIONS
    }
    peak = max((sum(bar.get(key, 0) for key in series) for bar in bars.values()), default=0)
    for place, bar in bars.items():
        top = float(HEIGHT)
        for key, one in series.items():
            if calls := bar.get(key):
                # One straggler among a million calls is what the operator looks for.
                height = max(HEIGHT * calls / peak, 2 * one.is_needed)
                one.svg_path += f"M{place}.1 {top:.1f}h.8v-{height:.1f}h-.8z"
                one.calls += calls
                top -= height
    return Chart(start, step, bars, width, peak, [one for one in series.values() if one.calls])
