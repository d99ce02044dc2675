"""A strict client on a2a-sdk 1.x."""

from functools import partial

import jwt
from a2a import types
from a2a.client import A2ACardResolver, AuthInterceptor, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.client.transports import JsonRpcTransport, RestTransport
from a2a.client.transports.grpc import GrpcTransport
from a2a.utils.signing import create_signature_verifier
from channels import open_channel
from driving import Client, drive
from google.protobuf.json_format import MessageToDict, ParseDict
from signing_in import Credentials

TRANSPORTS = {
    "JSONRPC": lambda card, url, config: JsonRpcTransport(config.httpx_client, card, url),
    "HTTP+JSON": lambda card, url, config: RestTransport(config.httpx_client, card, url),
    "GRPC": GrpcTransport.create,
}


def unary(method, request_type):
    async def operation(self, params):
        client = await self.connect()
        reply = await getattr(client, method)(ParseDict(params, request_type()))
        return None if reply is None else MessageToDict(reply)

    return operation


def iterated(method, request_type, streaming=True):
    async def operation(self, params):
        client = await self.connect(streaming)
        async for event in getattr(client, method)(ParseDict(params, request_type())):
            yield MessageToDict(event)

    return operation


class Client10(Client):
    send = iterated("send_message", types.SendMessageRequest, streaming=False)
    stream = iterated("send_message", types.SendMessageRequest)
    subscribe = iterated("subscribe", types.SubscribeToTaskRequest)
    get = unary("get_task", types.GetTaskRequest)
    cancel = unary("cancel_task", types.CancelTaskRequest)
    list_tasks = unary("list_tasks", types.ListTasksRequest)
    set_push = unary("create_task_push_notification_config", types.TaskPushNotificationConfig)
    get_push = unary(
        "get_task_push_notification_config", types.GetTaskPushNotificationConfigRequest
    )
    list_push = unary(
        "list_task_push_notification_configs", types.ListTaskPushNotificationConfigsRequest
    )
    delete_push = unary(
        "delete_task_push_notification_config", types.DeleteTaskPushNotificationConfigRequest
    )
    extended_card = unary("get_extended_agent_card", types.GetExtendedAgentCardRequest)

    async def connect(self, streaming=True, interceptors=None):
        config = ClientConfig(
            httpx_client=self.http,
            grpc_channel_factory=partial(open_channel, self),
            supported_protocol_bindings=[self.binding],
            streaming=streaming,
        )
        factory = ClientFactory(config)
        # The stock transports fall back to 0.3 unasked, and no setting stops them.
        factory.register(self.binding, TRANSPORTS[self.binding])
        return await factory.create_from_url(self.url, interceptors)

    async def send_signed_in(self, params):
        wrapped = (await self.card({}))["securitySchemes"]
        schemes = {name: next(iter(wrapper.values())) for name, wrapper in wrapped.items()}
        interceptor = AuthInterceptor(Credentials(schemes, params.pop("held")))
        client = await self.connect(False, [interceptor])
        async for event in client.send_message(ParseDict(params, types.SendMessageRequest())):
            yield MessageToDict(event)

    async def card(self, _params):
        # The factory would add this header, but it does not hand out the card that it fetches.
        self.http.headers["A2A-Version"] = "1.0"
        return MessageToDict(await A2ACardResolver(self.http, self.url).get_agent_card())

    async def verify_card(self, params):
        keys = jwt.PyJWKSet.from_dict(params["jwks"])
        verify = create_signature_verifier(lambda key_id, _: keys[key_id], ["ES256", "RS256"])
        verify(parse_agent_card(params["card"]))
        return "verified"


drive(Client10)
