"""ADK's `RemoteA2aAgent`, which only sends. Each of its events is given as a 1.0 message.

It keeps the context in a session, so the session's id stands for the context's.
"""

from base64 import b64decode, b64encode
from uuid import uuid4

from a2a.client import ClientConfig, ClientFactory
from driving import Client, drive
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai.types import Part, UserContent

sessions = InMemorySessionService()


def from_json(part):
    if "raw" in part:
        return Part.from_bytes(data=b64decode(part["raw"]), mime_type=part["mediaType"])
    return Part(text=part["text"])


def as_json(part):
    if file := part.inline_data:
        return {"raw": b64encode(file.data).decode(), "mediaType": file.mime_type}
    return {"text": part.text}


class AdkClient(Client):
    async def stream(self, params, **options):
        message = params["message"]
        session_id = message.get("contextId") or str(uuid4())
        agent = RemoteA2aAgent("remote", f"{self.url}.well-known/agent-card.json", **options)
        runner = Runner(
            app_name="caller", agent=agent, session_service=sessions, auto_create_session=True
        )
        content = UserContent([from_json(part) for part in message["parts"]])
        events = runner.run_async(user_id="user", session_id=session_id, new_message=content)
        async for event in events:
            if event.error_message:
                raise RuntimeError(event.error_message)
            parts = [as_json(part) for part in event.content.parts] if event.content else []
            yield {"message": {"role": "ROLE_AGENT", "contextId": session_id, "parts": parts}}
        await agent.cleanup()

    def send(self, params):
        return self.stream(params, a2a_client_factory=ClientFactory(ClientConfig(streaming=False)))


drive(AdkClient)
