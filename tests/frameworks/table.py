"""The Markdown table of docs/compatibility.md."""

from collections import defaultdict

WAYS = ["Direct", "Bridged", "With `mend`"]


class Table:
    def __init__(self):
        self.rows = defaultdict(lambda: {way: {} for way in WAYS})

    def record(self, agent, client, way, scenario, works):
        self.rows[agent, client][way][scenario.replace("_", " ")] = works

    def lines(self):
        yield f"| Agent | Client | {' | '.join(WAYS)} |"
        yield "|---" * (2 + len(WAYS)) + "|"
        for names, ways in self.rows.items():
            yield f"| {' | '.join([*names, *map(summary, ways.values())])} |"


def summary(scenarios):
    working = [name for name, works in scenarios.items() if works]
    failing = [name for name, works in scenarios.items() if not works]
    if not working or not failing:
        return "All" if working else "None"
    if len(working) < len(failing):
        return f"Only {', '.join(working)}"
    return f"All but {', '.join(failing)}"
