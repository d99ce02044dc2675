"""The objects of `versions` and `answers`, as each version writes them over gRPC."""

from abc import ABC, abstractmethod
from base64 import b64decode
from types import ModuleType

from a2a.compat.v0_3 import a2a_v0_3_pb2
from a2a.types import a2a_pb2
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from benchmarks.peers.answers import ANSWER, QUESTION, chunk_text, context_of
from benchmarks.peers.script import Script
from benchmarks.peers.versions import NEW, OLD, Json, Version


class Protos(ABC):
    types: ModuleType
    metadata: tuple[tuple[str, str], ...]  # what the SDKs' clients send
    # The names of fields that differ.
    message_field: str
    parts_field: str
    # Fields that only one version has.
    waiting: Json
    finality: Json

    @abstractmethod
    def file(self, base64: str) -> Json: ...

    @abstractmethod
    def interface(self, address: str) -> Json: ...

    @property
    def service(self) -> str:
        return self.types.DESCRIPTOR.services_by_name["A2AService"].full_name

    def request(self, message_id: str, file: str = "") -> Message:
        parts = [{"text": QUESTION}, *([self.file(file)] if file else [])]
        message = {"message_id": message_id, "role": "ROLE_USER", self.parts_field: parts}
        fields = {self.message_field: message, "configuration": self.waiting}
        return self.types.SendMessageRequest(**fields)

    def reply(self, request: Message, task_id: str, time: Timestamp) -> Message:
        artifact = {"artifact_id": "answer", "parts": [{"text": ANSWER}]}
        task = _task(task_id, "TASK_STATE_COMPLETED", time) | {"artifacts": [artifact]}
        reply = self.types.SendMessageResponse(task=task)
        question = reply.task.history.add(**_ids(task_id))
        question.MergeFrom(getattr(request, self.message_field))
        return reply

    def opening(self, task_id: str, time: Timestamp) -> Message:
        return self.types.StreamResponse(task=_task(task_id, "TASK_STATE_WORKING", time))

    def chunk(self, task_id: str, script: Script, number: int) -> Message:
        artifact = {"artifact_id": "answer", "parts": [{"text": chunk_text(script, number)}]}
        update = {"artifact": artifact, "append": number > 0, "metadata": {"number": str(number)}}
        return self.types.StreamResponse(artifact_update=_ids(task_id) | update)

    def closing(self, task_id: str, time: Timestamp) -> Message:
        update = {"status": {"state": "TASK_STATE_COMPLETED", "timestamp": time}} | self.finality
        return self.types.StreamResponse(status_update=_ids(task_id) | update)


class OldProtos(Protos):
    types, metadata = a2a_v0_3_pb2, ()
    message_field, parts_field = "request", "content"
    waiting, finality = {"blocking": True}, {"final": True}

    def file(self, base64: str) -> Json:
        """The Python SDK puts the base64 text itself in the field."""
        file = {"file_with_bytes": base64.encode(), "name": "scan.pdf"}
        return {"file": file | {"mime_type": "application/pdf"}}

    def interface(self, address: str) -> Json:
        return OLD.interface(address) | {"preferredTransport": "GRPC"}


class NewProtos(Protos):
    types, metadata = a2a_pb2, (("a2a-version", NEW.name),)
    message_field, parts_field = "message", "parts"
    waiting, finality = {}, {}

    def file(self, base64: str) -> Json:
        return {"raw": b64decode(base64), "filename": "scan.pdf", "media_type": "application/pdf"}

    def interface(self, address: str) -> Json:
        interface = {"url": address, "protocolBinding": "GRPC", "protocolVersion": NEW.name}
        return {"supportedInterfaces": [interface]}


PROTOS: dict[Version, Protos] = {OLD: OldProtos(), NEW: NewProtos()}


def _task(task_id: str, state: str, time: Timestamp) -> Json:
    status = {"state": state, "timestamp": time}
    return {"id": task_id, "context_id": context_of(task_id), "status": status}


def _ids(task_id: str) -> Json:
    return {"task_id": task_id, "context_id": context_of(task_id)}
