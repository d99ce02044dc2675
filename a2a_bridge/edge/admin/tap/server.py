"""Serves `POST /tap`: the filters in, and a line for each step out, until the reader leaves."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import structlog
from aiohttp import hdrs, web
from pydantic import ValidationError

from a2a_bridge.config import Config
from a2a_bridge.edge.admin.tap.observer import TappedCall
from a2a_bridge.edge.admin.tap.queue import Filters, StepQueue
from a2a_bridge.edge.admin.tap.steps import Step
from a2a_bridge.edge.http.listener import Handler
from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.pipeline.observers import ObserverFactory

log = structlog.get_logger()

TAP_PATH = "/tap"
STEPS_TYPE = "application/x-ndjson"
MAX_TAPS = 8
_HEADERS = {"Content-Type": STEPS_TYPE, "Cache-Control": "no-store"}


class Taps:
    def __init__(self, observers: list[ObserverFactory], config: Callable[[], Config]) -> None:
        """`config` gives the latest one, so that a reload can turn content on and off."""
        self._observers = observers
        self._config = config
        self._open = 0

    def wrap(self, admin: Handler) -> Handler:
        """The handler for the whole admin listener."""
        return lambda request: (self._handle if request.path == TAP_PATH else admin)(request)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        filters, queue = await self._filters_in(request), StepQueue()
        if self._open >= MAX_TAPS:
            raise web.HTTPServiceUnavailable(text=f"{MAX_TAPS} taps are open, which is the most")

        def observer_for(exchange: Exchange) -> TappedCall | None:
            if filters.route not in ("", exchange.route.name):
                return None
            if queue.is_full:
                queue.drop("calls")
                return None
            return TappedCall(queue, filters, exchange)

        response = web.StreamResponse(headers=_HEADERS)
        log.info("tap opened", address=request.remote, content=self._shows_content)
        self._open += 1
        self._observers.append(observer_for)
        try:
            with suppress(ConnectionError):
                await response.prepare(request)
                await self._write(response, queue)
        finally:
            self._observers.remove(observer_for)
            self._open -= 1
            queue.close()
            log.info("tap closed", address=request.remote)
        return response

    @property
    def _shows_content(self) -> bool:
        return self._config().admin.tap_content

    async def _filters_in(self, request: web.BaseRequest) -> Filters:
        if request.method != hdrs.METH_POST:
            raise web.HTTPMethodNotAllowed(request.method, [hdrs.METH_POST])
        # A browser sends this with every POST, so no web page can tap through an operator's.
        if hdrs.ORIGIN in request.headers:
            raise web.HTTPForbidden(text="A browser cannot tap; use `a2a-bridge tap`")
        try:
            async with asyncio.timeout(self._config().timeouts.request):
                filters = Filters.model_validate_json(await request.read() or b"{}")
        except TimeoutError:
            raise web.HTTPRequestTimeout from None
        except ValidationError:
            known = ", ".join(Filters.model_fields)
            raise web.HTTPBadRequest(text=f"The body must be a JSON object of: {known}") from None
        names = [route.name for route in self._config().routes]
        if filters.route not in ("", *names):
            raise web.HTTPNotFound(text=f"No route has this name. There are: {', '.join(names)}")
        return filters

    async def _write(self, response: web.StreamResponse, queue: StepQueue) -> None:
        step = Step({"step": "open", "content": self._shows_content})
        while True:
            await response.write(step.line(shows_content=self._shows_content))
            del step  # A quiet tap must not hold its last body.
            await asyncio.sleep(0)  # Calls come first, even while steps are waiting.
            step = await queue.get()
