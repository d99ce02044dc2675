"""An agent on Google's ADK, served by its `to_a2a`."""

import sys
from base64 import b64encode

import uvicorn
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import BaseAgent
from google.adk.events import Event
from google.genai.types import FunctionCall, ModelContent, Part


class Echo(BaseAgent):
    async def _run_async_impl(self, context):
        events = context.session.events
        heard = [event.content.parts[0].text for event in events if event.author == "user"]
        origin = {"author": self.name, "invocation_id": context.invocation_id}
        if heard[-1] == "ask":
            # A call to a long-running tool is ADK's way to ask for input.
            call = Part(function_call=FunctionCall(id="question", name="ask", args={}))
            yield Event(content=ModelContent([call]), long_running_tool_ids={"question"}, **origin)
        elif heard[-1] == "upload":
            file = b64encode(context.user_content.parts[1].inline_data.data).decode()
            yield Event(content=ModelContent(f"got {file}"), **origin)
        elif heard[-1] == "download":
            file = Part.from_bytes(data=b"\x00\xff", mime_type="image/png")
            yield Event(content=ModelContent([file]), **origin)
        else:
            yield Event(content=ModelContent(f"heard {', '.join(heard)}"), **origin)


address = {"host": "127.0.0.1", "port": int(sys.argv[1])}
uvicorn.run(to_a2a(Echo(name="echo"), **address), log_level="warning", **address)
