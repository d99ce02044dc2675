"""A client on a2a-sdk 0.2."""

from uuid import uuid4

from a2a.client import A2AClient
from a2a.types import GetTaskRequest, SendMessageRequest
from driving import Client, drive


class Client02(Client):
    async def call(self, method, request_type, params):
        client = await A2AClient.get_client_from_agent_card_url(self.http, self.url)
        reply = await getattr(client, method)(request_type(id=str(uuid4()), params=params))
        return reply.model_dump(mode="json", exclude_none=True)["result"]

    def send(self, params):
        return self.call("send_message", SendMessageRequest, params)

    def get(self, params):
        return self.call("get_task", GetTaskRequest, params)


drive(Client02)
