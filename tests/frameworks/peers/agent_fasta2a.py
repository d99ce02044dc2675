"""An agent on fasta2a 2, which answers a send before the work is done."""

import asyncio
import sys
from contextlib import asynccontextmanager

import uvicorn
from fasta2a import FastA2A, Worker
from fasta2a.broker import InMemoryBroker
from fasta2a.storage import InMemoryStorage


class EchoWorker(Worker):
    async def run_task(self, params):
        task_id, context_id = params["id"], params["context_id"]
        text = params["message"]["parts"][0]["text"]
        heard = [*(await self.storage.load_context(context_id) or []), text]
        await self.storage.update_context(context_id, heard)
        await asyncio.sleep(0.1)  # as with a model, the reply to a send leaves first
        await self.storage.update_task(task_id, "working")
        await self.publish_status(task_id, context_id, "working")
        if text == "ask":
            await self.storage.update_task(task_id, "input-required")
            return
        if text == "download":
            part = {"raw": "AP8=", "media_type": "image/png"}
        elif text == "upload":
            part = {"text": f"got {params['message']['parts'][1]['raw']}"}
        else:
            part = {"text": f"heard {', '.join(heard)}"}
        artifact = {"artifact_id": "answer", "parts": [part]}
        await self.publish_artifact(task_id, context_id, artifact)
        await self.storage.update_task(task_id, "completed", new_artifacts=[artifact])

    async def cancel_task(self, params):
        await self.storage.update_task(params["id"], "canceled")

    # Abstract in the base class, which never calls them.
    build_message_history = build_artifacts = None


@asynccontextmanager
async def lifespan(app):
    async with app.task_manager, EchoWorker(**backend).run():
        yield


port = int(sys.argv[1])
backend = {"storage": InMemoryStorage(), "broker": InMemoryBroker()}
app = FastA2A(name="echo", url=f"http://127.0.0.1:{port}/", lifespan=lifespan, **backend)
uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")
