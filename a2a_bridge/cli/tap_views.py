"""Lays out a tap's steps for a terminal, one after another or in two columns."""

import json
from datetime import datetime
from functools import partial
from itertools import zip_longest
from typing import Any

from a2a_bridge.protocol.hub import Json
from a2a_bridge.telemetry.evidence.wording import printable

_ARROWS = {
    "caller_request": "caller -> bridge",
    "agent_request": "bridge -> agent",
    "agent_reply": "bridge <- agent",
    "agent_stream": "bridge <- agent",
    "agent_event": "bridge <- agent",
    "agent_failure": "bridge <- agent",
    "caller_reply": "caller <- bridge",
    "caller_event": "caller <- bridge",
    "caller_error": "caller <- bridge",
}
_END_FIELDS = ("error", "cause", "caller", "task_id", "context_id", "trace_id")
_NARROWEST = 30
_LONGEST_LINE = 20_000
_json = partial(json.dumps, ensure_ascii=False)


class InOrder:
    """Each step as it happens, marked with the number of its call."""

    def __init__(self, width: int, *, shows_headers: bool) -> None:
        self._width = width
        self._shows_headers = shows_headers

    def lines(self, step: Json) -> list[str]:
        if step["step"] == "dropped":
            missed = f"{step['calls']:,} calls, and {step['steps']:,} steps of others"
            return [f"-- This tap fell behind, and missed {missed}"]
        mark = f"#{step['call']} "
        return [mark + line for line in self._block(step, self._width - len(mark), heading=True)]

    def _block(self, step: Json, width: int, *, heading: bool) -> list[str]:
        lines = _heading(step) if heading else []
        if "skipped" in step:
            lines.append(f"({step['skipped']:,} steps are left out here)")
        if step["step"] in _ARROWS:
            headers = step.get("headers", {}) if self._shows_headers else {}
            details = [f"{name}: {text}" for name, text in headers.items()]
            details += [f"! {step['fault']}"] if "fault" in step else []
            details += _laid_out(step["body"], width - 2) if "body" in step else []
            lines += [
                f"{_ARROWS[step['step']]}  {_summary(step)}",
                *(f"  {one}" for one in details),
            ]
        return [printable(line, _LONGEST_LINE) for line in lines]


class SideBySide(InOrder):
    """What came in waits for what went out, to be shown beside it."""

    def __init__(self, width: int, *, shows_headers: bool) -> None:
        super().__init__(width, shows_headers=shows_headers)
        self._waiting: dict[int, Json] = {}

    def lines(self, step: Json) -> list[str]:
        if step["step"] == "dropped":  # What a step waits for may never come.
            waiting, self._waiting = self._waiting.values(), {}
            return [line for one in waiting for line in self._row(one)] + super().lines(step)
        name, number = step["step"], step["call"]
        heading = [f"#{number} {printable(line, _LONGEST_LINE)}" for line in _heading(step)]
        if name == "plan":
            return heading
        before = self._waiting.pop(number, None)
        if before and _belong_together(before, step):
            return self._row(before, step)
        lines = (self._row(before) if before else []) + heading
        if name in ("caller_request", "agent_reply", "agent_event", "agent_failure"):
            self._waiting[number] = step
        elif name != "end":
            lines += self._row(step)
        return lines

    def _row(self, *steps: Json) -> list[str]:
        mark = f"#{steps[0]['call']} "
        width = max((self._width - len(mark) - 3) // 2, _NARROWEST)
        sides: dict[str, list[str]] = {"caller": [], "agent": []}
        for step in steps:
            sides[_side(step)] = [
                line[start : start + width]
                for line in self._block(step, width, heading=False)
                for start in range(0, len(line), width)
            ]
        rows = zip_longest(*sides.values(), fillvalue="")
        return [f"{mark}{left:<{width}} | {right}".rstrip() for left, right in rows]


def _side(step: Json) -> str:
    return str(step["step"]).partition("_")[0]


def _belong_together(before: Json, step: Json) -> bool:
    if before["step"] == "caller_request":
        return step["step"] == "agent_request" and "own" not in step
    return _side(step) == "caller"


def _heading(step: Json) -> list[str]:
    if step["step"] == "caller_request":
        at = f"{datetime.fromtimestamp(step['at']):%H:%M:%S.%f}"[:-3]
        return [f"== {at} {step['operation']} on {step['route']}, from {step['client']}"]
    if step["step"] == "plan":
        return [
            f"plan: translate, since {step['reason']}" if step["reason"] else "plan: pass through"
        ]
    if step["step"] == "end":
        details = [f"   {name}: {step[name]}" for name in _END_FIELDS if name in step]
        return [f"== {step['outcome']} after {step['ms']} ms", *details]
    return []


def _summary(step: Json) -> str:
    kind = step["step"].partition("_")[2]
    if kind == "request":
        words = [step["version"], step["binding"], step["target"]]
        words += [f"at {step['agent']}"] if "agent" in step else []
    else:
        words = [step.get("label"), kind, step.get("status"), step.get("error")]
    words += ["(the bridge's own read)"] if "own" in step else []
    return " ".join(map(str, filter(None, words)))


def _laid_out(value: Any, width: int, before: str = "", after: str = "") -> list[str]:
    """JSON, with each value on one line if it fits there."""
    whole = before + _json(value) + after
    if len(whole) <= width or not value or not isinstance(value, dict | list):
        return [whole]
    if isinstance(value, dict):
        members = [(f"{_json(key)}: ", item) for key, item in value.items()]
    else:
        members = [("", item) for item in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    inner = [
        f"  {line}"
        for position, (name, item) in enumerate(members, 1)
        for line in _laid_out(item, width - 2, name, "," if position < len(members) else "")
    ]
    return [before + opening, *inner, closing + after]
