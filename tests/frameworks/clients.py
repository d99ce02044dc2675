"""The clients under test, and one way to call an agent with any of them."""

from dataclasses import dataclass, field
from threading import Lock
from typing import Final

from tests.interop.harness import sdks
from tests.interop.harness.dialects import Dialect, Dialect03, Dialect10

from .frameworks import ADK, FASTA2A, LANGGRAPH, Framework


class Fasta2aDialect(Dialect10):
    """fasta2a's client has the objects of 1.0 with the enums of 0.3."""

    FROM_USER: Final = {"role": "user"}
    ROLES: Final = Dialect03.ROLES
    STATES: Final = Dialect03.STATES


class LangGraphDialect(Dialect03):
    """LangGraph's docs give a message no `kind`."""

    FROM_USER: Final = {"role": "user"}


@dataclass(frozen=True)
class Client:
    name: str
    runs_on: sdks.Sdk | Framework
    dialect: Dialect
    lacks: tuple = ()  # scenarios for which it has no call


OFFICIAL = [
    Client("Python 1.0", sdks.PYTHON_10, Dialect10()),
    Client("JavaScript 1.0", sdks.JS_10, Dialect10()),
    Client("Python 0.3", sdks.PYTHON_03, Dialect03()),
    Client("JavaScript 0.3", sdks.JS_03, Dialect03()),
]
OWN = [
    Client("A2AClient", FASTA2A, Fasta2aDialect(), ("wait", "cancel")),
    Client("RemoteA2aAgent", ADK, Dialect10(), ("card", "get", "cancel", "unknown_task")),
    Client("Plain JSON-RPC", LANGGRAPH, LangGraphDialect()),
]


@dataclass
class Answer:
    """What a caller knows once it has read a reply or a whole stream."""

    task_id: str | None = None
    context_id: str | None = None
    state: str | None = None
    parts: list = field(default_factory=list)  # all that the agent said, as 1.0 spells it


class Caller:
    """A client pointed at one URL."""

    starting = Lock()  # a driver takes one command at a time

    def __init__(self, driver, dialect, url):
        self.driver = driver
        self.dialect = dialect
        self.url = url

    def say(self, operation, text, *files, **ids):
        message = self.dialect.message([{"text": text}, *files], **ids)
        configuration = self.dialect.configuration(wait=True, webhook=None)
        events = self.call(operation, message=message, configuration=configuration)
        return self.read(map(self.unwrap, events))

    def task(self, operation, task_id):
        return self.read(("task", task) for task in self.call(operation, id=task_id))

    def call(self, operation, **params):
        target = {"url": self.url, "binding": sdks.RPC, "headers": {}}
        command = {**target, "operation": operation, "params": params}
        with self.starting:
            values = self.driver.start(command, self.check_request)
        return list(values)

    def check_request(self, request):
        """A client that went round the bridge would prove nothing."""
        assert f"{request['url']}/".startswith(self.url), request

    def unwrap(self, event):
        if isinstance(self.dialect, Dialect03):
            return self.dialect.KINDS[event["kind"]], event
        [(wrapper, body)] = event.items()
        return self.dialect.KINDS[wrapper], body

    def read(self, events):
        answer = Answer()
        for kind, body in events:
            answer.task_id = body.get("id" if kind == "task" else "taskId")
            answer.context_id = body.get("contextId")
            if "status" in body:
                answer.state = self.dialect.STATES[body["status"]["state"]]
            answer.parts += map(self.dialect.read_part, self.agent_parts(kind, body))
        return answer

    def agent_parts(self, kind, body):
        messages = [*body.get("history", []), body.get("status", {}).get("message")]
        for message in filter(None, [body] if kind == "message" else messages):
            if self.dialect.ROLES[message["role"]] == "agent":
                yield from message.get("parts", [])
        for artifact in [body["artifact"]] if kind == "artifact" else body.get("artifacts", []):
            yield from artifact["parts"]
