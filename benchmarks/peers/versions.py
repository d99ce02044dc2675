"""The few objects that the benchmarks exchange, as each version writes them over JSON-RPC."""

from abc import ABC, abstractmethod
from datetime import UTC, datetime
from typing import Any, NamedTuple

Json = dict[str, Any]


class Version(ABC):
    name: str
    send_method: str
    stream_method: str
    get_method: str
    webhook_key: str  # in a send's configuration

    @abstractmethod
    def tagged(self, kind: str, fields: Json) -> Json: ...

    @abstractmethod
    def result(self, kind: str, value: Json) -> Json:
        """A task or an update, as the result of a send or the event of a stream."""

    @abstractmethod
    def unwrapped(self, result: Json) -> Json: ...

    @abstractmethod
    def enum(self, prefix: str, name: str) -> str: ...

    @abstractmethod
    def file(self, base64: str) -> Json: ...

    @abstractmethod
    def file_at(self, url: str) -> Json: ...

    @abstractmethod
    def finality(self) -> Json:
        """What marks a stream's last update."""

    @abstractmethod
    def waiting(self) -> Json:
        """The configuration that the SDKs' clients put in a plain send."""

    @abstractmethod
    def interface(self, url: str) -> Json: ...

    @abstractmethod
    def now(self) -> str: ...

    def text(self, text: str) -> Json:
        return self.tagged("text", {"text": text})

    def data(self, data: Json) -> Json:
        return self.tagged("data", {"data": data})

    def message(self, message_id: str, role: str, parts: list[Json]) -> Json:
        fields = {"messageId": message_id, "role": self.enum("ROLE", role), "parts": parts}
        return self.tagged("message", fields)

    def status(self, state: str, timestamp: str) -> Json:
        return {"state": self.enum("TASK_STATE", state), "timestamp": timestamp}


class Old(Version):
    name = "0.3"
    send_method, stream_method, get_method = "message/send", "message/stream", "tasks/get"
    webhook_key = "pushNotificationConfig"

    def tagged(self, kind: str, fields: Json) -> Json:
        return {"kind": kind, **fields}

    def result(self, kind: str, value: Json) -> Json:
        return self.tagged(kind, value)

    def unwrapped(self, result: Json) -> Json:
        return result

    def enum(self, prefix: str, name: str) -> str:
        return name

    def file(self, base64: str) -> Json:
        file = {"bytes": base64, "name": "scan.pdf", "mimeType": "application/pdf"}
        return {"kind": "file", "file": file}

    def file_at(self, url: str) -> Json:
        file = {"uri": url, "name": "scan.pdf", "mimeType": "application/pdf"}
        return {"kind": "file", "file": file}

    def finality(self) -> Json:
        return {"final": True}

    def waiting(self) -> Json:
        return {"blocking": True}

    def interface(self, url: str) -> Json:
        return {"url": url, "preferredTransport": "JSONRPC", "protocolVersion": "0.3.0"}

    def now(self) -> str:
        return datetime.now(UTC).isoformat()


class New(Version):
    name = "1.0"
    send_method, stream_method, get_method = "SendMessage", "SendStreamingMessage", "GetTask"
    webhook_key = "taskPushNotificationConfig"

    def tagged(self, kind: str, fields: Json) -> Json:
        return fields

    def result(self, kind: str, value: Json) -> Json:
        return {kind.replace("-update", "Update"): value}

    def unwrapped(self, result: Json) -> Json:
        (value,) = result.values()
        return value

    def enum(self, prefix: str, name: str) -> str:
        return f"{prefix}_{name.upper()}"

    def file(self, base64: str) -> Json:
        return {"raw": base64, "filename": "scan.pdf", "mediaType": "application/pdf"}

    def file_at(self, url: str) -> Json:
        return {"url": url, "filename": "scan.pdf", "mediaType": "application/pdf"}

    def finality(self) -> Json:
        return {}

    def waiting(self) -> Json:
        return {}

    def interface(self, url: str) -> Json:
        interface = {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        return {"supportedInterfaces": [interface]}

    def now(self) -> str:
        return datetime.now(UTC).isoformat().replace("+00:00", "Z")


class Direction(NamedTuple):
    caller: Version
    agent: Version

    def __str__(self) -> str:
        return f"{self.caller.name} caller, {self.agent.name} agent"


OLD, NEW = Old(), New()
VERSIONS: dict[str, Version] = {OLD.name: OLD, NEW.name: NEW}
DIRECTIONS = {"forward": Direction(NEW, OLD), "reverse": Direction(OLD, NEW)}
