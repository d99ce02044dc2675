"""fasta2a's `A2AClient`, which cannot cancel. Values are what it read, in camel case again."""

from driving import Client, drive
from fasta2a import schema
from fasta2a.client import A2AClient
from pydantic import TypeAdapter

read_message = TypeAdapter(schema.Message).validate_python


def as_json(shape, value):
    return TypeAdapter(shape).dump_python(value, by_alias=True)


def result(shape, reply):
    if "error" in reply:
        raise RuntimeError(reply["error"])
    return as_json(shape, reply["result"])


class Fasta2aClient(Client):
    def connect(self):
        return A2AClient(self.url, self.http, fetch_card=True)

    async def card(self, _params):
        return as_json(schema.AgentCard, self.connect().agent_card)

    async def send(self, params):
        reply = await self.connect().send_message(read_message(params["message"]))
        return result(schema.SendMessageResult, reply)

    async def stream(self, params):
        async for reply in self.connect().stream_message(read_message(params["message"])):
            yield result(schema.StreamResponse, reply)

    async def get(self, params):
        return result(schema.Task, await self.connect().get_task(params["id"]))


drive(Fasta2aClient)
