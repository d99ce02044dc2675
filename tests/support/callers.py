"""A caller that speaks plain HTTP to a bridge."""

import json

from yarl import URL


class Caller:
    def __init__(self, session, url, headers=None):
        self.session = session
        self.url = url
        self.headers = headers or {}

    def having(self, **headers):
        named = {name.replace("_", "-"): text for name, text in headers.items()}
        return Caller(self.session, self.url, self.headers | named)

    async def http(self, verb, path="", **options):
        """The response, with its body read."""
        headers = self.headers | options.pop("headers", {})
        url = URL(self.url + path, encoded=True)
        async with self.session.request(
            verb, url, headers=headers, allow_redirects=False, **options
        ) as response:
            response.body = await response.read()
            return response

    async def post(self, method, params=None, path="", **options):
        return await self.http("POST", path, json=envelope(method, params), **options)

    async def result(self, method, **params):
        reply = json.loads((await self.post(method, params)).body)
        assert "result" in reply, reply
        return reply["result"]

    async def error(self, method, **params):
        reply = json.loads((await self.post(method, params)).body)
        assert "error" in reply, reply
        return reply["error"]

    async def events(self, method, **params):
        """Each event's result, or its whole envelope if it has none."""
        return [event async for event in self.stream(method, **params)]

    async def stream(self, method, **params):
        post = self.session.post(self.url, json=envelope(method, params), headers=self.headers)
        async with post as response:
            assert response.content_type == "text/event-stream", await response.text()
            async for line in response.content:
                if line.startswith(b"data: "):
                    event = json.loads(line[6:])
                    yield event.get("result", event)

    async def card(self, name="agent-card.json"):
        response = await self.http("GET", f"/.well-known/{name}")
        assert response.status == 200, response.body
        return json.loads(response.body)


def envelope(method, params):
    return {"jsonrpc": "2.0", "id": "r1", "method": method, "params": params}
