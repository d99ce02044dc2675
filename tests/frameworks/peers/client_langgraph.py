"""LangGraph has no A2A client. These are plain JSON-RPC calls in the form that its docs show."""

import json
from uuid import uuid4

from driving import Client, drive


def result(text):
    reply = json.loads(text)
    if "error" in reply:
        raise RuntimeError(reply["error"])
    return reply["result"]


class LangGraphClient(Client):
    async def post(self, method, params, accept="application/json"):
        body = {"jsonrpc": "2.0", "id": str(uuid4()), "method": method, "params": params}
        reply = await self.http.post(self.url.rstrip("/"), json=body, headers={"Accept": accept})
        return reply.raise_for_status().text

    async def card(self, _params):
        return (await self.http.get(f"{self.url}.well-known/agent-card.json")).json()

    async def send(self, params):
        return result(await self.post("message/send", {"message": params["message"]}))

    async def stream(self, params):
        text = await self.post(
            "message/stream", {"message": params["message"]}, "text/event-stream"
        )
        for line in text.splitlines():
            if line.startswith("data:"):
                yield result(line.removeprefix("data:"))

    async def get(self, params):
        return result(await self.post("tasks/get", params))

    async def cancel(self, params):
        return result(await self.post("tasks/cancel", params))


drive(LangGraphClient)
