"""An agent on fasta2a, which speaks 0.1 and answers a send before the work is done."""

from contextlib import asynccontextmanager

from fasta2a import FastA2A, Worker
from fasta2a.broker import InMemoryBroker
from fasta2a.storage import InMemoryStorage
from script import Turn
from serving import serve


class Turn01(Turn):
    def __init__(self, storage, task_id):
        self.storage = storage
        self.task_id = task_id

    async def start(self):
        await self.storage.update_task(self.task_id, "working")

    async def write(self, text):
        artifact = {"index": 0, "parts": [{"type": "text", "text": text}]}
        await self.storage.update_task(self.task_id, "working", artifacts=[artifact])

    async def complete(self):
        await self.storage.update_task(self.task_id, "completed")


class ScriptWorker(Worker):
    async def run_task(self, params):
        await Turn01(self.storage, params["id"]).perform(params["message"]["parts"][0]["text"])

    # Abstract in the base class, and never called for these scripts.
    cancel_task = build_message_history = build_artifacts = None


def build_app(flags):
    backend = {"storage": InMemoryStorage(), "broker": InMemoryBroker()}

    @asynccontextmanager
    async def lifespan(app):
        async with app.task_manager, ScriptWorker(**backend).run():
            yield

    return FastA2A(name=flags.card["name"], url=flags.card["url"], lifespan=lifespan, **backend)


serve(build_app)
