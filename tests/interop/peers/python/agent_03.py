"""An agent on a2a-sdk 0.3. It runs on 0.2 too, which has the same API for JSON-RPC."""

from a2a.server import apps
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.types import AgentCard, Part, Task, TaskStatus, TextPart
from executor import SdkTurn, handler_arguments
from serving import serve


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
    is_rpc = flags.binding == "JSONRPC"
    application = apps.A2AStarletteApplication if is_rpc else apps.A2ARESTFastAPIApplication
    return application(
        agent_card=AgentCard.model_validate(flags.card),
        extended_agent_card=AgentCard.model_validate(flags.extended_card),
        http_handler=DefaultRequestHandler(**handler_arguments(Turn03)),
    ).build()


serve(build_app)
