"""How each version spells what the tests send and read.

This owes nothing to the bridge's own translation, and it reads strictly: a value in another
version's shape is a KeyError.
"""

from typing import Final
from uuid import uuid4

from . import cards
from .events import Event

STATES = ["submitted", "working", "input-required", "completed", "canceled", "failed"]


class Dialect:
    def message(self, parts, **ids):
        parts = [self.write_part(part) for part in parts]
        return {**self.FROM_USER, "messageId": str(uuid4()), "parts": parts, **ids}

    def read(self, kind, body):
        if kind == "message":
            role = self.ROLES[body["role"]]
            return Event(kind, context_id=body.get("contextId"), role=role, said=text_of(body))
        status = body.get("status", {})
        artifacts = [body["artifact"]] if kind == "artifact" else body.get("artifacts", [])
        return Event(
            kind,
            task_id=body["id" if kind == "task" else "taskId"],
            context_id=body.get("contextId"),
            state=self.STATES[status["state"]] if status else None,
            said=text_of(status.get("message")),
            parts=[self.read_part(part) for artifact in artifacts for part in artifact["parts"]],
            history=[text_of(message) for message in body.get("history", [])],
            append=body.get("append", False),
            last_chunk=body.get("lastChunk", False),
            final=body.get("final"),
        )


def text_of(message):
    """The Python 0.3 SDK over HTTP+JSON reads a missing message as one with no parts."""
    return message["parts"][0]["text"] if message and message["parts"] else None


class Dialect10(Dialect):
    VERSION_HEADER = "1.0"
    RPC_METHOD = r"[A-Z]\w+"
    REST_PATH = rf"({cards.TENANT}/)?(message|tasks|extendedAgentCard).*"
    GRPC_SERVICE = "/lf.a2a.v1.A2AService/"
    SECURITY = cards.SECURITY_10
    FROM_USER: Final = {"role": "ROLE_USER"}
    ROLES: Final = {"ROLE_USER": "user", "ROLE_AGENT": "agent"}
    STATES: Final = {f"TASK_STATE_{state.upper().replace('-', '_')}": state for state in STATES}
    KINDS: Final = {
        "message": "message",
        "task": "task",
        "statusUpdate": "status",
        "artifactUpdate": "artifact",
    }

    def write_part(self, part):
        return part

    read_part = write_part

    def read_event(self, value):
        [(wrapper, body)] = value.items()
        return self.read(self.KINDS[wrapper], body)

    def configuration(self, wait, webhook):
        push = {"taskPushNotificationConfig": webhook} if webhook else {}
        return {"returnImmediately": not wait, **push}

    def write_push(self, task_id, webhook):
        return {"taskId": task_id, **webhook}

    def push_address(self, task_id, config_id):
        return {"taskId": task_id, "id": config_id}

    def push_owner(self, task_id):
        return {"taskId": task_id}

    def read_push(self, value):
        return value["taskId"], without(value, "taskId", "tenant")

    def read_push_list(self, value):
        return [self.read_push(config) for config in value.get("configs", [])]

    def read_security(self, card):
        return {key: card[key] for key in self.SECURITY}


class Dialect03(Dialect):
    VERSION_HEADER = None
    RPC_METHOD = r"(message|tasks|agent)/.+"
    REST_PATH = r"v1/.+"
    GRPC_SERVICE = "/a2a.v1.A2AService/"
    SECURITY = cards.SECURITY_03
    FROM_USER: Final = {"kind": "message", "role": "user"}
    ROLES: Final = {"user": "user", "agent": "agent"}
    STATES: Final = {state: state for state in STATES}
    KINDS: Final = {
        "message": "message",
        "task": "task",
        "status-update": "status",
        "artifact-update": "artifact",
    }
    PART_TAG = "kind"
    FILE_FIELDS: Final = {"raw": "bytes", "url": "uri", "mediaType": "mimeType", "filename": "name"}

    def write_part(self, part):
        for kind in ("text", "data"):
            if kind in part:
                return {self.PART_TAG: kind, **part}
        file = {old: part[new] for new, old in self.FILE_FIELDS.items() if new in part}
        return {self.PART_TAG: "file", "file": file, **without(part, *self.FILE_FIELDS)}

    def read_part(self, part):
        file = part["file"] if part[self.PART_TAG] == "file" else {}
        flat = {new: file[old] for new, old in self.FILE_FIELDS.items() if old in file}
        # The Python 0.3 SDK over HTTP+JSON reads missing metadata as an empty map.
        invented = ["metadata"] if part.get("metadata") == {} else []
        return flat | without(part, self.PART_TAG, "file", *invented)

    def read_event(self, value):
        return self.read(self.KINDS[value["kind"]], value)

    def configuration(self, wait, webhook):
        push = {"pushNotificationConfig": self.write_webhook(webhook)} if webhook else {}
        return {"blocking": wait, "acceptedOutputModes": [], **push}

    def write_webhook(self, webhook):
        login = webhook["authentication"]
        return webhook | {
            "authentication": {"schemes": [login["scheme"]], **without(login, "scheme")}
        }

    def write_push(self, task_id, webhook):
        return {"taskId": task_id, "pushNotificationConfig": self.write_webhook(webhook)}

    def push_address(self, task_id, config_id):
        return {"id": task_id, "pushNotificationConfigId": config_id}

    def push_owner(self, task_id):
        return {"id": task_id}

    def read_push(self, value):
        webhook = value["pushNotificationConfig"]
        login = webhook["authentication"]
        [scheme] = login["schemes"]
        return value["taskId"], webhook | {
            "authentication": {"scheme": scheme, **without(login, "schemes")}
        }

    def read_push_list(self, value):
        return [self.read_push(config) for config in value]

    def read_security(self, card):
        """A card for both versions also has each scheme in its 1.0 wrapper, which 0.3 ignores."""
        schemes = {
            name: without(scheme, *cards.SECURITY_10["securitySchemes"][name])
            for name, scheme in card["securitySchemes"].items()
        }
        return {"securitySchemes": without_blanks(schemes), "security": card["security"]}


class Dialect01(Dialect03):
    RPC_METHOD = r"tasks/(send|get)"
    PART_TAG = "type"

    def message(self, parts):
        return {"role": "user", "parts": [self.write_part(part) for part in parts]}

    def read_event(self, value):
        return self.read("task", value)


def without(mapping, *keys):
    return {key: value for key, value in mapping.items() if key not in keys}


def without_blanks(value):
    """The Python 0.3 SDK over gRPC reads missing text as empty."""
    if not isinstance(value, dict):
        return value
    return {key: without_blanks(item) for key, item in value.items() if item != ""}


DIALECTS = {"1.0": Dialect10(), "0.3": Dialect03(), "0.2": Dialect03(), "0.1": Dialect01()}
