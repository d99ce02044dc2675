"""Runs scripts under any version of a2a-sdk."""

import json

from a2a.server.agent_execution import AgentExecutor
from a2a.server.tasks import (
    BasePushNotificationSender,
    InMemoryPushNotificationConfigStore,
    InMemoryTaskStore,
    TaskUpdater,
)
from script import Turn, http


class SdkTurn(Turn):
    """The steps that all versions of a2a-sdk spell alike."""

    def __init__(self, context, queue):
        self.context = context
        self.queue = queue
        self.updater = TaskUpdater(queue, context.task_id, context.context_id)
        self.attachments = list(context.message.parts[1:])

    async def say(self, text):
        reply = self.message(text)
        reply.task_id = self.NO_TASK
        await self.queue.enqueue_event(reply)

    async def start(self):
        if not self.context.current_task:
            await self.queue.enqueue_event(self.new_task())
        await self.updater.start_work()

    async def write(self, text, **flags):
        await self.updater.add_artifact([self.text_part(text)], artifact_id="answer", **flags)

    async def append(self, text):
        await self.write(text, append=True)

    async def append_last(self, text):
        await self.write(text, append=True, last_chunk=True)

    async def echo(self):
        await self.updater.add_artifact(self.attachments, artifact_id="answer")

    async def report(self):
        await self.write(json.dumps([self.as_json(part) for part in self.attachments]))

    async def ask(self, question):
        await self.updater.requires_input(self.message(question))

    async def complete(self):
        await self.updater.complete()

    async def fail(self, reason):
        await self.updater.failed(self.message(reason))

    def message(self, text):
        return self.updater.new_agent_message([self.text_part(text)])


class ScriptExecutor(AgentExecutor):
    def __init__(self, turn_class):
        self.turn_class = turn_class

    async def execute(self, context, event_queue):
        script = context.get_user_input().partition("\n")[0]
        await self.turn_class(context, event_queue).perform(script)

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def handler_arguments(turn_class):
    """What the SDK's default request handler needs, all in memory."""
    push_configs = InMemoryPushNotificationConfigStore()
    return {
        "agent_executor": ScriptExecutor(turn_class),
        "task_store": InMemoryTaskStore(),
        "push_config_store": push_configs,
        "push_sender": BasePushNotificationSender(http, push_configs),
    }
