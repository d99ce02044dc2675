"""What this process has seen of a route since it last stored its evidence."""

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.registry import NEWEST
from a2a_bridge.telemetry.deliveries import DeliveryRecord
from a2a_bridge.telemetry.evidence.model import (
    MINUTE,
    PERIOD,
    STRAY_POST,
    ClientUsage,
    Evidence,
    Failure,
    Need,
)
from a2a_bridge.telemetry.evidence.traffic import add_counts, calls_key
from a2a_bridge.telemetry.evidence.wording import printable
from a2a_bridge.telemetry.records import CallRecord

# These are the errors that no caller could have avoided. A stop in good order is no fault.
SERVER_ERRORS = frozenset(
    name
    for name, kind in errors.KINDS.items()
    if (kind.status or kind.http[NEWEST]) >= 500 and kind is not errors.SHUTTING_DOWN
)
# These turn a request away before it has been read, so it may or may not be a client's.
_REFUSALS = {kind.name for kind in (errors.UNAUTHENTICATED, errors.FORBIDDEN, errors.TOO_LARGE)}
_MALFORMED = {
    kind.name
    for kind in (
        errors.PARSE_ERROR,
        errors.INVALID_REQUEST,
        errors.INVALID_PARAMS,
        errors.CONTENT_TYPE_NOT_SUPPORTED,
        errors.NO_SUCH_PATH,
        errors.CALLER_TOO_SLOW,
    )
}
_NO_ERROR = ("ok", "caller_left")
_NAME_LENGTH, _ERROR_LENGTH = 200, 300


def client_name(name: str, user_agent: str, address: str) -> str:
    return printable(name or f"{user_agent or 'no User-Agent'} at {address}", _NAME_LENGTH)


class Tally:
    """A call costs one look-up here. `take` does the rest, once for all calls that are alike."""

    def __init__(self) -> None:
        # What the agent speaks decides whether a call that never reached it needed translating.
        self.speaks: set[tuple[str, str]] = set()
        self._calls: dict[tuple[object, ...], _CallGroup] = {}
        self._other_evidence = Evidence()

    def count(self, record: CallRecord) -> None:
        key = (
            record.caller or (record.user_agent, record.address),
            record.caller_version,
            record.caller_binding,
            record.need,
            record.operation,
            record.outcome,
            record.error,
            record.agent_binding,
            record.ended_at // MINUTE,
        )
        if alike := self._calls.get(key):
            alike.latest = record
            alike.count += 1
        else:
            self._calls[key] = _CallGroup(record)

    def note_client(self, client: ClientUsage) -> None:
        """For one that has fetched the card, or whose call is still open."""
        self._other_evidence.clients.append(client)

    def count_delivery(self, record: DeliveryRecord) -> None:
        _count(self._other_evidence, record.ended_at, f"webhooks {record.outcome}", 1)
        if record.outcome != STRAY_POST:
            self._other_evidence.relayed_at = record.ended_at
        if record.has_failed:
            self._other_evidence.failures.append(_failed_delivery(record))

    def take(self) -> Evidence | None:
        """All that has been counted since the last time, if anything."""
        if not (self._calls or self._other_evidence.clients or self._other_evidence.minutes):
            return None
        calls, self._calls = self._calls, {}
        evidence, self._other_evidence = self._other_evidence, Evidence()
        for alike in calls.values():
            self._add_calls(evidence, alike.latest, alike.count)
        for start, counts in evidence.minutes.items():
            add_counts(evidence.periods.setdefault(start - start % PERIOD, {}), counts)
        return evidence

    def _add_calls(self, evidence: Evidence, record: CallRecord, count: int) -> None:
        at, outcome = record.ended_at, record.outcome
        name = client_name(record.caller, record.user_agent, record.address)
        if _is_call(record):
            need, version = self._need(record), record.caller_version
            evidence.clients.append(
                ClientUsage(
                    name, version, record.caller_binding, at, count, 0, need, at if need else 0
                )
            )
            _count(evidence, at, calls_key(version, is_needed=bool(need)), count)
            if outcome not in _NO_ERROR:
                _count(evidence, at, "errors", count)
            if outcome in SERVER_ERRORS:
                _count(evidence, at, "server_errors", count)
                evidence.server_error_at = max(evidence.server_error_at, at)
            elif record.agent_binding and not record.error and outcome != "caller_left":
                evidence.answered_at = max(evidence.answered_at, at)
        elif outcome not in SERVER_ERRORS and outcome not in _REFUSALS:
            _count(evidence, at, "junk", count)
            return
        if outcome not in _NO_ERROR:
            evidence.failures.append(_failure(record, name, count))

    def _need(self, record: CallRecord) -> Need | None:
        if record.outcome == errors.VERSION_NOT_SUPPORTED.name:
            return Need.VERSION
        if record.agent_binding or not self.speaks:
            return record.need
        is_spoken = (record.caller_version, record.caller_binding) in self.speaks
        return None if is_spoken else Need.TRANSLATION


class _CallGroup:
    __slots__ = ("count", "latest")

    def __init__(self, record: CallRecord) -> None:
        self.latest, self.count = record, 1


def _is_call(record: CallRecord) -> bool:
    if record.operation == "other":  # An extension's method is one if the agent has answered it.
        return record.outcome == "ok"
    return bool(record.agent_binding) or record.outcome not in _MALFORMED | _REFUSALS


def _count(evidence: Evidence, at: float, key: str, count: int) -> None:
    counts = evidence.minutes.setdefault(int(at // MINUTE) * MINUTE, {})
    counts[key] = counts.get(key, 0) + count


def _failure(record: CallRecord, client: str, count: int) -> Failure:
    return Failure(
        outcome=record.outcome,
        error=printable(record.error, _ERROR_LENGTH),
        count=count,
        last_at=record.ended_at,
        operation=record.operation,
        caller_version=record.caller_version,
        agent_version=record.agent_version,
        cause=printable(record.cause, _ERROR_LENGTH),
        client=client,
        task_id=printable(record.task_id, _NAME_LENGTH),
        trace_id=record.trace_id,
    )


def _failed_delivery(record: DeliveryRecord) -> Failure:
    host = printable(record.host, _NAME_LENGTH)
    return Failure(
        outcome=record.outcome,
        error=printable(": ".join(filter(None, (host, record.cause))), _ERROR_LENGTH),
        is_webhook=True,
        last_at=record.ended_at,
        client=host,
        task_id=printable(record.task_id, _NAME_LENGTH),
        trace_id=record.trace_id,
    )
