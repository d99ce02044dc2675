"""A client on a2a-sdk 0.3."""

from functools import partial

import grpc
from a2a import types
from a2a.client import A2ACardResolver, AuthInterceptor, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientHTTPError, A2AClientJSONRPCError
from channels import open_channel
from driving import Client, class_name, drive
from signing_in import Credentials


def as_json(model):
    return model.model_dump(mode="json", exclude_none=True)


def event_as_json(event):
    """The SDK yields a message, or the task as it has folded it along with the latest update."""
    if isinstance(event, types.Message):
        return as_json(event)
    task, update = event
    return as_json(update or task)


class Client03(Client):
    async def connect(self, **options):
        config = ClientConfig(
            httpx_client=self.http,
            grpc_channel_factory=partial(open_channel, self),
            supported_transports=[self.binding],
            **options,
        )
        return await ClientFactory.connect(self.url, config)

    async def stream(self, params, streaming=True):
        request = types.MessageSendParams(**params)
        webhook = request.configuration.push_notification_config
        client = await self.connect(
            streaming=streaming,
            polling=not request.configuration.blocking,
            push_notification_configs=[webhook] if webhook else [],
        )
        async for event in client.send_message(request.message):
            yield event_as_json(event)

    def send(self, params):
        return self.stream(params, streaming=False)

    async def send_signed_in(self, params):
        credentials = Credentials((await self.card({}))["securitySchemes"], params.pop("held"))
        config = ClientConfig(
            httpx_client=self.http, supported_transports=[self.binding], streaming=False
        )
        client = await ClientFactory.connect(
            self.url, config, interceptors=[AuthInterceptor(credentials)]
        )
        async for event in client.send_message(types.Message(**params["message"])):
            yield event_as_json(event)

    async def subscribe(self, params):
        client = await self.connect()
        async for event in client.resubscribe(types.TaskIdParams(**params)):
            yield event_as_json(event)

    async def call(self, method, *request):
        return as_json(await getattr(await self.connect(), method)(*request))

    def get(self, params):
        return self.call("get_task", types.TaskQueryParams(**params))

    def cancel(self, params):
        return self.call("cancel_task", types.TaskIdParams(**params))

    def set_push(self, params):
        return self.call("set_task_callback", types.TaskPushNotificationConfig(**params))

    def get_push(self, params):
        return self.call("get_task_callback", types.GetTaskPushNotificationConfigParams(**params))

    def extended_card(self, _params):
        return self.call("get_card")

    async def card(self, _params):
        return as_json(await A2ACardResolver(self.http, self.url).get_agent_card())

    async def sdk_methods(self, _params):
        return dir(await self.connect())


def identify(error):
    if isinstance(error, A2AClientJSONRPCError):
        return error.error.code
    if isinstance(error, grpc.RpcError):
        return error.code().name
    # Over HTTP+JSON, as over gRPC, this SDK reads nothing of an error but its status.
    return error.status_code if isinstance(error, A2AClientHTTPError) else class_name(error)


drive(Client03, identify)
