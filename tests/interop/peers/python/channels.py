"""The gRPC channels of the Python clients."""

import grpc


class Announcing:
    """Adds the credentials, for which the 0.3 SDK has no other place, and reports each call."""

    def __init__(self, client, address):
        self.client = client
        self.address = address

    async def intercept(self, proceed, call, request):
        credentials = [(name.lower(), value) for name, value in self.client.headers.items()]
        metadata = grpc.aio.Metadata(*call.metadata or (), *credentials)
        self.client.announce(
            address=self.address,
            tenant=getattr(request, "tenant", "") or None,
            version=metadata.get("a2a-version"),
            grpcMethod=call.method.decode(),
        )
        return await proceed(call._replace(metadata=metadata), request)


# grpcio uses each interceptor for one kind of call only.
class Unary(Announcing, grpc.aio.UnaryUnaryClientInterceptor):
    intercept_unary_unary = Announcing.intercept


class Streaming(Announcing, grpc.aio.UnaryStreamClientInterceptor):
    intercept_unary_stream = Announcing.intercept


def open_channel(client, address):
    channel = grpc.aio.insecure_channel(
        address,
        options=[("grpc.enable_http_proxy", 0)],
        interceptors=[Unary(client, address), Streaming(client, address)],
    )
    client.cleanup.push_async_callback(channel.close)
    return channel
