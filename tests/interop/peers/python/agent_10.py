"""A strict agent on a2a-sdk 1.x: the 0.3 compatibility layer is off."""

from a2a.helpers import new_task_from_user_message
from a2a.server import routes
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.types import AgentCard, Part
from a2a.types.a2a_pb2_grpc import add_A2AServiceServicer_to_server
from executor import SdkTurn, handler_arguments
from google.protobuf.json_format import MessageToDict, ParseDict
from serving import serve
from starlette.applications import Starlette


class Turn10(SdkTurn):
    NO_TASK = ""

    def new_task(self):
        return new_task_from_user_message(self.context.message)

    def text_part(self, text):
        return Part(text=text)

    def as_json(self, part):
        return MessageToDict(part)


def build_app(flags):
    card = ParseDict(flags.card, AgentCard())
    handler = DefaultRequestHandler(
        agent_card=card,
        extended_agent_card=ParseDict(flags.extended_card, AgentCard()),
        **handler_arguments(Turn10),
    )
    if flags.binding == "JSONRPC":
        calls = routes.create_jsonrpc_routes(handler, "/", enable_v0_3_compat=False)
    elif flags.binding == "HTTP+JSON":
        calls = routes.create_rest_routes(handler, enable_v0_3_compat=False)
    else:
        calls = []
        add_A2AServiceServicer_to_server(GrpcHandler(handler), flags.grpc_server)
    return Starlette(routes=[*routes.create_agent_card_routes(card), *calls])


serve(build_app)
