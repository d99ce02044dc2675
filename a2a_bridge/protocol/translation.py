"""Translates a value that stands alone, with no call to say what it is."""

import copy
from typing import Any

from a2a_bridge.protocol import cards, jsontext, registry, sse
from a2a_bridge.protocol.bindings import Rest
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.dialects.v1_0 import Dialect, EventWriter
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import FINAL, MESSAGE, STATUS_UPDATE, TASK, Event, Json, Operation
from a2a_bridge.protocol.registry import JSONRPC, NEWEST, REST_1_0, bindings_named, served_as


class TranslationError(ValueError):
    """The value cannot be translated. The message names the field at fault."""


def translate(value: Any, to: str) -> Any:
    """Returns a request, reply, event, task, message or card in the dialect `to`.

    `to` is "1.0", "0.3", "0.3-rest" or "0.1". The value's own dialect is told from its shape, and
    the value is left unchanged.
    """
    target = dialect_named(to)
    try:
        return _translated(copy.deepcopy(value), target)
    except (Malformed, A2AError) as fault:
        raise TranslationError(str(fault)) from None
    except RecursionError:
        raise TranslationError("the value is nested too deeply") from None


def translate_text(text: bytes, to: str) -> str:
    """The same for the bytes of a JSON document, or of a stream's transcript."""
    try:
        try:
            value = jsontext.loads(text)
        except jsontext.NotJson as fault:
            return _transcript(text, dialect_named(to), fault)
        return jsontext.pretty(translate(value, to)) + "\n"
    except (Malformed, A2AError) as fault:
        raise TranslationError(str(fault)) from None


def dialect_named(name: str) -> Dialect:
    if dialect := registry.DIALECTS.get(served_as(name.lower())):
        return dialect
    raise TranslationError(f"{name!r} is not one of {', '.join(registry.DIALECTS)}")


def _translated(value: Any, target: Dialect) -> Any:
    if type(value) is not dict:
        raise Malformed("", "must be a JSON object")
    if "method" in value:
        return _request(value, target)
    if value.get("error") is not None:
        return _error(value, target)
    if "result" in value or "jsonrpc" in value:
        return _enveloped(value, _result(value.get("result"), target, enveloped=True), target)
    message = value.get("message", value.get("request"))
    if type(message) is dict and _is_send(value, message):
        source = registry.recognise(message)
        if source is registry.V0_1 and "id" not in value:  # only its parts are of 0.1
            source = registry.V0_3
        return _params(Operation.SEND, value, source, target)
    return _result(value, target, enveloped=False)


def _is_send(value: Json, message: Json) -> bool:
    """A reply wraps a message in the same way, but that one is the agent's."""
    from_user = str(message.get("role")).lower().endswith("user")
    return "status" not in value and (from_user or "configuration" in value)


def _request(envelope: Json, target: Dialect) -> Json:
    method = envelope["method"]
    source = next((each for each in JSONRPC.values() if str(method) in each.operations), None)
    if source is None:
        raise Malformed("method", "is not one that A2A defines")
    if target is registry.V0_3_REST:
        raise Malformed("0.3-rest", "has no JSON-RPC requests; give it the params alone")
    operation, params = source.operations[method], envelope.get("params")
    try:
        params = _params(operation, {} if params is None else params, source.dialect, target)
    except Malformed as fault:
        raise fault.within("params") from None
    return JSONRPC[target.version].envelope(envelope.get("id"), operation, params)


def _params(operation: Operation, params: Any, source: Dialect, target: Dialect) -> Json:
    return target.write_params(operation, source.read_params(operation, params), KnownIds())


def _error(value: Json, target: Dialect) -> Any:
    is_rpc = "jsonrpc" in value
    source = JSONRPC[NEWEST] if is_rpc else REST_1_0
    bindings = JSONRPC if is_rpc else bindings_named(Rest.name)
    try:
        source.open_reply(value, 200)
    except A2AError as error:
        binding = bindings.get(target.version, JSONRPC[target.version])
        return jsontext.loads(binding.error(value.get("id"), error)[1])
    raise Malformed("error", "must be an object")


def _enveloped(envelope: Json, result: Any, target: Dialect) -> Any:
    if target is registry.V0_3_REST:
        return result
    return {"jsonrpc": "2.0", "id": envelope.get("id"), "result": result}


def _result(result: Any, target: Dialect, *, enveloped: bool) -> Any:
    if operation := _operation_of(result):
        first_task = result["tasks"][:1] if operation is Operation.LIST else None
        source = registry.recognise(first_task[0]) if first_task else registry.V1_0
        return target.write_result(operation, source.read_result(operation, result, KnownIds()))
    if type(result) is dict and result.keys() & {"skills", "capabilities"}:
        card = cards.read_card(result)
        write = cards.v1_card if target is registry.V1_0 else cards.combined_card
        return write(card, cards.as_version(card.interfaces, target.version))
    # In 0.3 a send's reply and a get's look alike. One in an envelope is taken for a send's.
    is_tagged = type(result) is dict and "kind" in result
    is_bare = type(result) is dict and result.keys() & {"status", "role"}
    event = _untagged_task(result) or _event(result, KnownIds())
    written = target.write_event(event)
    stays_bare = is_bare and event.kind in (TASK, MESSAGE) and not (enveloped and is_tagged)
    return written.get(event.kind, written) if stays_bare else written


def _operation_of(result: Any) -> Operation | None:
    if result is None or result == {}:
        return Operation.DELETE_PUSH
    if type(result) is not dict:
        return Operation.LIST_PUSH if type(result) is list else None
    if type(result.get("tasks")) is list:
        return Operation.LIST
    if "configs" in result:
        return Operation.LIST_PUSH
    is_flat_config = "url" in result and "taskId" in result
    return Operation.GET_PUSH if is_flat_config or "pushNotificationConfig" in result else None


def _untagged_task(value: Any) -> Event | None:
    """A 0.1 status update has an id and a status too, but only a task names its context.

    A stream's reader cannot go by this, since an update taken for a task would replace its content.
    """
    keys = value.keys() if type(value) is dict else set[str]()
    is_task = {"id", "status"} <= keys and keys & {"sessionId", "contextId"}
    if not is_task or keys & {"kind", "final", "taskId"}:
        return None
    return Event(TASK, registry.recognise(value).read_result(Operation.GET, value, KnownIds()))


def _event(value: Any, known: KnownIds) -> Event:
    source = registry.recognise(value)
    event = source.read_event(value, known)
    if event.kind == STATUS_UPDATE and source is registry.V1_0:
        event.last = event.value["status"]["state"] in FINAL
    return event


def _transcript(text: bytes, target: Dialect, not_json: Malformed) -> str:
    reader, known, write = sse.EventReader(len(text)), KnownIds(), target.event_writer()
    written: list[Any] = []
    for number, (data, sse_fields) in enumerate([*reader.feed(text), *reader.finish()], 1):
        try:
            if not sse.is_filler(data, sse_fields):
                written += _frame(jsontext.loads(data), known, write, target)
        except Malformed as fault:
            if not written and data.startswith(b"{") and b"data:" not in text:
                raise not_json from None
            raise TranslationError(f"event {number}: {fault}") from None
    if not written:
        raise not_json
    return b"".join(sse.frame(jsontext.dumps(one)) for one in written).decode()


def _frame(value: Any, known: KnownIds, write: EventWriter, target: Dialect) -> list[Any]:
    if type(value) is dict and value.get("error") is not None:
        return [_error(value, target)]
    if type(value) is dict and "result" in value:
        results = write([_event(value["result"], known)])
        return [_enveloped(value, result, target) for result in results]
    return list(write([_event(value, known)]))
