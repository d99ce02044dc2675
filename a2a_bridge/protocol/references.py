"""Every task, context and tenant that a request names, before it is read as any one dialect.

Agents read a request in more ways than its version allows: Python takes snake_case, Go and .NET
ignore letter case, and a REST server may prefer the body or the query to the path. So this takes a
name in every spelling and position, and no agent can read an id that was not checked.
"""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from a2a_bridge.protocol.bindings import CallerRequest, JsonRpc
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.fields import PARKING_KEY
from a2a_bridge.protocol.hub import PUSH_CALLS, SENDS, Json, Operation

# The members that hold a message or a push config, by their plain spelling.
_HOLDERS = {"message", "request", "msg", "configuration", "config", "pushnotification"}
_HOLDERS |= {"pushnotificationconfig", "taskpushnotificationconfig"}
# Most members are these, and none of them names anything.
_USUAL = {"kind", "messageId", "role", "parts", "content", "blocking", "acceptedOutputModes"}
_ENVELOPE = {"jsonrpc", "id", "method", "params"}
_ABOUT_NO_TASK = (Operation.LIST, Operation.EXTENDED_CARD)
_MAX_DISTINCT_IDS = 8
_ASCII_CHARSETS = ("utf-8", "utf8", "us-ascii", "iso-8859-1")


@dataclass(slots=True)
class References:
    tasks: list[str] = field(default_factory=list)  # The first is the one that the call is about.
    contexts: list[str] = field(default_factory=list)  # Only those of a message count.
    referenced_tasks: list[str] = field(default_factory=list)  # These are its `referenceTaskIds`.
    tenant: str = ""


def references_in(request: CallerRequest) -> References:
    """Raises `Malformed` if an id is missing, or could be taken for another."""
    reading = _Reading(request)
    reading.params(request.params)
    return reading.result()


def all_references_in(request: CallerRequest, content_type: str) -> References:
    """Also those that the bridge would drop, and an agent that gets the same bytes might read."""
    reading = _Reading(request)
    reading.params(request.params)
    if (whole := request.parsed_body) is not None:
        _check_charset(content_type)
        if isinstance(request.binding, JsonRpc):
            _check_envelope(whole)
        else:
            reading.params(whole)  # In the params, the path has taken the place of these.
    if request.operation_query or request.query:
        for name, text in parse_qsl(f"{request.operation_query}&{request.query}"):
            reading.query_parameter(name, text)
    return reading.result()


class _Reading:
    def __init__(self, request: CallerRequest) -> None:
        operation, traits = request.operation, request.binding.dialect.traits
        self._request = request
        stated = request.params.get("tenant") if type(request.params) is dict else None
        has_stated = traits.has_tenants and stated and type(stated) is str
        self._found = References(tenant=str(stated) if has_stated else request.path_tenant)
        self._is_send = operation in SENDS
        if self._is_send:
            self._id_is_task = traits.callers_name_tasks
        elif operation in PUSH_CALLS:  # Only on JSON-RPC before 1.0 is `id` not the config's.
            is_rpc = isinstance(request.binding, JsonRpc)
            self._id_is_task = is_rpc and not traits.push_id_names_config
        else:
            self._id_is_task = True

    def result(self) -> References:
        found, request = self._found, self._request
        if not (found.tasks or self._is_send or request.operation in _ABOUT_NO_TASK):
            raise Malformed("id" if self._id_is_task else "taskId", "is required")
        if "/" in found.tenant or found.tenant == "..":
            raise Malformed("tenant", "must be one segment of a path")
        return found

    def params(self, params: Any) -> None:
        if type(params) is not dict:
            raise Malformed("params", "must be an object")
        self._members(params, is_top=True)

    def query_parameter(self, name: str, text: str) -> None:
        """A gRPC gateway reads `message.taskId` as a member of the body."""
        name = name.rpartition(".")[2]
        if (plain := _plain(name)) == "referencetaskids":
            self._members({name: [text]}, is_top=True)
        elif plain not in _HOLDERS:
            self._members({name: text}, is_top=True)

    def _members(self, value: Json, *, is_top: bool) -> None:
        found = self._found
        for name, item in value.items():
            if name in _USUAL or item is None or item == "":
                continue
            match _plain(name):
                case "id" if is_top and self._id_is_task:
                    _add(found.tasks, name, item, is_first=True)
                case "taskid":
                    _add(found.tasks, name, item)
                case "contextid" | "sessionid" if self._is_send:
                    _add(found.contexts, name, item)
                case "referencetaskids":
                    self._add_referenced_tasks(name, item)
                case "metadata" if type(item) is dict and type(item.get(PARKING_KEY)) is dict:
                    if parked := item[PARKING_KEY].get("referenceTaskIds"):
                        self._add_referenced_tasks("referenceTaskIds", parked)
                case "name" | "parent" if not self._is_send:
                    self._resource_name(name, item)
                case "id" | "configid" | "pushnotificationconfigid" if not self._is_send:
                    if "tasks/" in str(item) or ".." in str(item).split("/"):
                        raise Malformed(name, "must not be a path")
                case "tenant" if self._request.binding.dialect.traits.has_tenants:
                    if item != found.tenant or self._request.path_tenant not in ("", item):
                        raise Malformed(name, "must be one string, the same wherever it is given")
                case plain if plain in _HOLDERS:
                    if type(item) is not dict:
                        raise Malformed(name, "must be an object")
                    self._members(item, is_top=False)

    def _add_referenced_tasks(self, name: str, item: Any) -> None:
        if type(item) is not list or any(type(one) is not str for one in item):
            raise Malformed(name, "must be a list of strings")
        self._found.referenced_tasks += item

    def _resource_name(self, name: str, item: Any) -> None:
        """The 0.3 proto has `tasks/ID`, and `tasks/ID/pushNotificationConfigs/ID`."""
        if type(item) is not str:
            raise Malformed(name, "must be a string")
        for named in item.split("tasks/")[1:]:
            if task_id := named.partition("/pushNotificationConfigs")[0]:
                _add(self._found.tasks, name, task_id)


def _add(ids: list[str], name: str, item: Any, *, is_first: bool = False) -> None:
    """JavaScript would look up the number 7, or the list ["7"], as the string."""
    if type(item) is not str:
        raise Malformed(name, "must be a string")
    if item not in ids:
        if len(ids) == _MAX_DISTINCT_IDS:
            raise Malformed(name, "is given too many times")
        ids.insert(0 if is_first else len(ids), item)


def _plain(name: str) -> str:
    """Going through upper case also folds the letters outside ASCII that Go and Java fold."""
    return name.upper().lower().replace("_", "")


def _check_envelope(envelope: Json) -> None:
    for name in envelope.keys() - _ENVELOPE:
        if _plain(name) in ("method", "params"):
            raise Malformed(name, "must be in lower case")


def _check_charset(content_type: str) -> None:
    """Express decodes a body as its charset says, and in UTF-7 a text can spell further members."""
    for charset in content_type.lower().split("charset")[1:]:
        if charset.partition(";")[0].strip('=" ') not in _ASCII_CHARSETS:
            raise Malformed("the body", "must be in UTF-8")
