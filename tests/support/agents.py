"""An agent on a real socket whose every answer a test can script."""

import asyncio
import inspect
import json

from aiohttp import web

from .cards import card

GET = {"1.0": "GetTask", "0.3": "tasks/get", "0.1": "tasks/get"}


class Refusal(Exception):
    """Raise it in a script to answer with a JSON-RPC error."""

    def __init__(self, code, message="Refused", data=None):
        self.error = {"code": code, "message": message} | ({} if data is None else {"data": data})


class ScriptedAgent:
    """`on[method]` is a result, a response, a function of the params, or a generator of events.

    `pages[path]` is the JSON, the response or the handler for any other request. A path may end
    in `*`, for any last segment.
    """

    def __init__(self, version):
        self.tasks = {}
        self.on = {GET[version]: self._get_task}
        self.endpoint = "/"
        self.pages = {"/.well-known/agent-card.json": card(version)}
        self.requests = []
        self.bodies = []
        self.calls = []
        self.left = asyncio.Event()

    def set_card(self, new):
        self.pages["/.well-known/agent-card.json"] = new

    def got(self, method):
        return [params for name, params, _ in self.calls if name == method]

    def headers_of(self, method):
        return [request.headers for name, _, request in self.calls if name == method]

    async def handle(self, request):
        self.requests.append(request)
        self.bodies.append(await request.read())
        path = request.rel_url.raw_path
        page = self.pages.get(path, self.pages.get(path.rpartition("/")[0] + "/*"))
        if page is not None:
            page = await page(request) if callable(page) else page
            return page if isinstance(page, web.StreamResponse) else web.json_response(page)
        if (request.method, request.path) != ("POST", self.endpoint):
            return web.Response(status=404)
        return await self.answer(request)

    async def answer(self, request):
        call = await request.json()
        self.calls.append((call["method"], call.get("params"), request))
        try:
            return await self._scripted(request, call)
        except Refusal as refusal:
            return web.json_response(_envelope(call, error=refusal.error))
        except asyncio.CancelledError:
            self.left.set()
            raise

    async def _scripted(self, request, call):
        if call["method"] not in self.on:
            raise Refusal(-32601)
        answer = self.on[call["method"]]
        answer = answer(call.get("params")) if callable(answer) else answer
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, web.StreamResponse):
            return answer
        if not inspect.isasyncgen(answer):
            return web.json_response(_envelope(call, result=answer))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        async for event in answer:
            text = (
                f"data: {json.dumps(_envelope(call, result=event))}\n\n"
                if isinstance(event, dict)
                else event
            )
            await response.write(text.encode())
        return response

    def _get_task(self, params):
        if params["id"] not in self.tasks:
            raise Refusal(-32001, "Task not found")
        return self.tasks[params["id"]]


def streaming(*events, hold=False):
    """A script that writes these events, or raw texts, and then ends or stays open."""

    async def script(_):
        for event in events:
            yield event
        if hold:
            await asyncio.Event().wait()

    return script


def refusing(*error):
    def script(_):
        raise Refusal(*error)

    return script


def answering(status, body):
    """A page that can be asked for again and again."""

    async def page(_):
        return web.json_response(body, status=status)

    return page


def in_turn(*answers):
    """A script that gives each answer once, and the last one from then on."""
    waiting = list(answers)

    def script(params):
        answer = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return answer(params) if callable(answer) else answer

    return script


def _envelope(call, **content):
    return {"jsonrpc": "2.0", "id": call.get("id")} | content
