"""An agent on a2a-sdk 0.3. It runs on 0.2 too, which has the same API for JSON-RPC."""

from a2a.server import apps
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.types import AgentCard, Part, Task, TaskStatus, TextPart
from executor import SdkTurn, handler_arguments
from serving import serve
from starlette.applications import Starlette


class Turn03(SdkTurn):
    NO_TASK = None

    def new_task(self):
        # Not the SDK's helper for this, which refuses a message that holds empty text.
        return Task(
            id=self.context.task_id,
            context_id=self.context.context_id,
            status=TaskStatus(state="submitted"),
            history=[self.context.message],
        )

    def text_part(self, text):
        return Part(TextPart(text=text))

    def as_json(self, part):
        return part.model_dump(mode="json", exclude_none=True)


def build_app(flags):
    card, extended = map(AgentCard.model_validate, (flags.card, flags.extended_card))
    handler = DefaultRequestHandler(**handler_arguments(Turn03))
    is_rest = flags.binding == "HTTP+JSON"
    application = apps.A2ARESTFastAPIApplication if is_rest else apps.A2AStarletteApplication
    app = application(agent_card=card, extended_agent_card=extended, http_handler=handler).build()
    if flags.binding != "GRPC":
        return app
    add_grpc_service(flags.grpc_server, extended, handler)
    return Starlette(routes=[route for route in app.routes if "/.well-known/" in route.path])


def add_grpc_service(server, extended_card, handler):
    # The 0.2 environment has no grpcio.
    from a2a.grpc.a2a_pb2_grpc import add_A2AServiceServicer_to_server
    from a2a.server.request_handlers import GrpcHandler

    # This handler takes one card, with which it answers the call for the extended one.
    add_A2AServiceServicer_to_server(GrpcHandler(extended_card, handler), server)


serve(build_app)
