"""A scripted agent that keeps tasks as old agents do: in memory, for anyone who knows an id."""

from uuid import uuid4

from .agents import Refusal, ScriptedAgent, streaming
from .cards import card
from .wire import V03, V10

METHODS = {
    "1.0": ("SendMessage", "SendStreamingMessage", "CancelTask", "SubscribeToTask"),
    "0.3": ("message/send", "message/stream", "tasks/cancel", "tasks/resubscribe"),
}
WEBHOOK = "http://127.0.0.1:1/hook"


class MemoryAgent(ScriptedAgent):
    """A message's text is the state that its task takes, or `reply` for a direct answer."""

    def __init__(self, version):
        super().__init__(version)
        self.version, self.wire = version, V10 if version == "1.0" else V03
        self.messages = []
        send, stream, cancel, subscribe = METHODS[version]
        self.on |= {
            send: self._send,
            stream: lambda params: streaming(self._send(params))(params),
            cancel: lambda params: self.put(self._get_task(params), "canceled"),
            subscribe: self._subscribe,
        }
        if version == "1.0":
            self._add_what_1_0_has()

    def put(self, task, state):
        named = {"id": task["id"], "contextId": task["contextId"]}
        self.tasks[task["id"]] = self.wire.task(state, **named)
        return self.tasks[task["id"]]

    def _send(self, params):
        message = params["message"]
        self.messages.append(message)
        text, context = message["parts"][0]["text"], message.get("contextId") or str(uuid4())
        if text == "reply":
            role = "ROLE_AGENT" if self.version == "1.0" else "agent"
            return self._wrapped("message", self.wire.message(role=role, contextId=context))
        task = {"id": str(uuid4()), "contextId": context}
        if message.get("taskId"):
            task = self._get_task({"id": message["taskId"]})
        return self._wrapped("task", self.put(task, text))

    def _subscribe(self, params):
        ended = self.put(self._get_task(params), "completed")
        return streaming(self._wrapped("task", ended))(params)

    def _wrapped(self, kind, value):
        return {kind: value} if self.version == "1.0" else value

    def _add_what_1_0_has(self):
        configs = {}

        def create(params):
            self._get_task({"id": params["taskId"]})
            config = params | {"id": params.get("id") or params["taskId"]}
            configs.setdefault(params["taskId"], {})[config["id"]] = config
            return config

        def get(params):
            if not (config := configs.get(params["taskId"], {}).get(params["id"])):
                raise Refusal(-32001, "No such config")
            return config

        capabilities = {"streaming": True, "pushNotifications": True, "extendedAgentCard": True}
        self.set_card(card("1.0", capabilities=capabilities))
        self.on |= {
            "ListTasks": lambda _: {"tasks": list(self.tasks.values())},
            "CreateTaskPushNotificationConfig": create,
            "GetTaskPushNotificationConfig": get,
            "ListTaskPushNotificationConfigs": lambda params: {
                "configs": list(configs.get(params["taskId"], {}).values())
            },
            "DeleteTaskPushNotificationConfig": lambda params: {},
            "GetExtendedAgentCard": card("1.0", capabilities=capabilities),
        }


async def make(caller, state="input-required", tenant=None, **ids):
    """A task, or with the state `reply` a message, as a 1.0 caller gets it."""
    configuration = {"returnImmediately": True}
    params = {"message": V10.message(state, **ids), "configuration": configuration}
    result = await caller.result("SendMessage", **params, **({"tenant": tenant} if tenant else {}))
    return result.get("task") or result["message"]


async def listed(caller, **params):
    return {task["id"] for task in (await caller.result("ListTasks", **params))["tasks"]}
