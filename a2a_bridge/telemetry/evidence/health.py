"""What calls to a route meet now."""

from enum import StrEnum, auto
from typing import NamedTuple

from a2a_bridge.protocol.errors import VERSION_NOT_SUPPORTED
from a2a_bridge.telemetry.evidence.model import HOUR, MINUTE, STRAY_POST, WINDOW, Evidence, Replica
from a2a_bridge.telemetry.evidence.traffic import traffic_since
from a2a_bridge.telemetry.evidence.wording import ago, counted

HEARTBEAT_SECONDS = MINUTE  # A replica writes at least this often.
_SILENCE_SECONDS = 3 * HEARTBEAT_SECONDS
_RECENT_SECONDS = 5 * MINUTE
_RECENTLY = "in the last 5 minutes"


class Health(StrEnum):
    """From the worst to the best."""

    DOWN = auto()
    FAILING = auto()
    DEGRADED = auto()
    UNKNOWN = auto()
    OK = auto()


class HealthStatus(NamedTuple):
    health: Health
    reason: str


def is_running(replica: Replica, now: float) -> bool:
    return replica.seen_at > now - _SILENCE_SECONDS


def health_of(evidence: Evidence, now: float) -> HealthStatus:
    if not any(is_running(one, now) for one in evidence.replicas.values()):
        return HealthStatus(Health.UNKNOWN, "No bridge is running.")
    agents, recent = evidence.agents, traffic_since(evidence.minutes, now - _RECENT_SECONDS)
    down = [one for one in agents if one.problem]
    if down and len(down) == len(agents):
        return HealthStatus(Health.DOWN, down[0].problem.rstrip(".") + ".")
    calls = counted(recent.calls, "call")
    share = f"{recent.server_errors:,} of {calls} failed {_RECENTLY}."
    # An agent can serve its card and fail every call, so only a call that it answers ends this.
    if evidence.server_error_at > max(evidence.answered_at, now - WINDOW):
        reason = f"The last call failed, {ago(evidence.server_error_at, now)}."
        health = Health.FAILING if evidence.server_error_at > now - HOUR else Health.UNKNOWN
        return HealthStatus(health, f"{reason} {share}" if recent.server_errors else reason)
    if recent.server_errors:
        return HealthStatus(Health.DEGRADED, share)
    if down:
        return HealthStatus(
            Health.DEGRADED, f"{len(down)} of {len(agents)} instances cannot be reached."
        )
    lately = [one for one in evidence.failures if one.last_at > now - _RECENT_SECONDS]
    if any(one.is_webhook and one.outcome != STRAY_POST for one in lately):
        return HealthStatus(Health.DEGRADED, f"Webhook deliveries failed {_RECENTLY}.")
    if any(one.outcome == VERSION_NOT_SUPPORTED.name for one in lately):
        return HealthStatus(Health.DEGRADED, f"Callers were refused for their version {_RECENTLY}.")
    if recent.calls and recent.errors >= recent.calls:
        return HealthStatus(Health.DEGRADED, f"Every call {_RECENTLY} got an error.")
    if recent.calls:
        refused = f", of which {recent.errors:,} got an error" if recent.errors else ""
        return HealthStatus(Health.OK, f"{calls} {_RECENTLY}{refused}.")
    if checked_at := min((one.checked_at for one in agents), default=0):
        return HealthStatus(
            Health.OK, f"No recent calls. The agent answered {ago(checked_at, now)}."
        )
    return HealthStatus(Health.UNKNOWN, "The agent has not been checked yet.")
