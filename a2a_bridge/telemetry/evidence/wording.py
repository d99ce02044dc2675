"""Numbers, times and foreign text as an operator reads them."""

import time

from a2a_bridge.telemetry.evidence.model import DAY, HOUR, MINUTE, Failure

_WEBHOOK_OUTCOMES = {
    "full": "The agent was refused, since the webhook's queue was full",
    "unknown": "A post matched no webhook, as after a delete",
}


def counted(number: int, thing: str, plural: str = "") -> str:
    return f"{number:,} {thing if number == 1 else plural or thing + 's'}"


def duration(seconds: float) -> str:
    for length, unit, least in ((DAY, "day", 2), (HOUR, "hour", 2), (MINUTE, "minute", 1)):
        if seconds >= least * length:
            return counted(int(seconds // length), unit)
    return counted(max(0, int(seconds)), "second")


def ago(at: float, now: float) -> str:
    return "just now" if now - at < 1 else f"{duration(now - at)} ago"


def utc(at: float, form: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    return time.strftime(form, time.gmtime(at))


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def format_protocols(version: str, bindings: list[str]) -> str:
    over = listed(sorted(bindings)).replace("JSONRPC", "JSON-RPC").replace("GRPC", "gRPC")
    return f"{version} over {over}" if over else version


def failure_title(failure: Failure) -> str:
    return f"webhook {failure.outcome}" if failure.is_webhook else failure.outcome


def failure_explanation(failure: Failure) -> str:
    if failure.is_overflow:
        return "Various other causes"
    if failure.is_webhook:
        return failure.error or _WEBHOOK_OUTCOMES.get(failure.outcome, "")
    if not failure.error:
        return "The agent's own error, whose text is not kept"
    return f"{failure.error} ({failure.cause})" if failure.cause else failure.error


def printable(text: str, most: int) -> str:
    """Cut to `most` characters, with escapes for what would steer a terminal or is no Unicode."""
    if not text[:most].isprintable():
        text = "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"
