"""One worker's ASGI application.

Starlette has the pages. The calls go round it, as a list is quick enough for its layers to count.
"""

import asyncio
import gc
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import orjson
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from indicator.service import openapi
from indicator.service.access import Access
from indicator.service.api import Api
from indicator.service.calls import CALLS, CallResult
from indicator.service.console.pages import Console
from indicator.service.health import Health
from indicator.service.metrics import Metrics
from indicator.service.refusals import RETRY_SOON, Refusal, refusal_for
from indicator.service.shop import Shop


class Service:
    def __init__(self, shop: Shop, access: Access, counters: Path) -> None:
        """`counters` is a folder that all workers share."""
        self._access = access
        self._api = Api(shop)
        self._health = Health(shop)
        self._metrics = Metrics(counters, self._health)
        self._console = Console(shop)
        self._openapi = JSONResponse(openapi.document())
        self._pages = Starlette(
            routes=[
                Route("/", self._get_console),
                Route("/health", self._get_health),
                Route("/metrics", self._get_metrics),
                Route("/openapi.json", self._get_openapi),
            ],
            exception_handlers={HTTPException: _not_served, Refusal: _refused},
            lifespan=self._lifespan,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._pages(scope, receive, send)
        elif scope["path"] in CALLS:
            await self._call(scope, receive, send)
        else:
            await self._page(scope, receive, send)

    async def _call(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        path, headers = scope["path"], dict(scope["headers"])
        call = CALLS[path]
        try:
            self._access.check_origin(headers)
            if scope["method"] != "POST":
                raise Refusal(405, f"{path} takes POST, with a JSON body.", {"Allow": "POST"})
            self._access.check_call(headers, call.needs_write_key)
            result = await self._api.result(call, headers, receive)
            reply = orjson.dumps(result.reply)
        except Exception as error:
            refusal = refusal_for(error)
            self._metrics.count(path, refusal.status, time.perf_counter() - started, CallResult(None))
            await refusal.response()(scope, receive, send)
            return
        self._metrics.count(path, 200, time.perf_counter() - started, result)
        sent = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]
        await send({"type": "http.response.start", "status": 200, "headers": sent})
        await send({"type": "http.response.body", "body": reply})

    async def _page(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._access.check_origin(dict(scope["headers"]))
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)
        else:
            await self._pages(scope, receive, send)

    @asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        """The worker takes no connection until it is warm, or has found its target down."""
        await self._health.refresh(patience=None)
        gc.freeze()  # or each full collection would pause the worker to search the libraries' objects
        watching = asyncio.create_task(self._health.watch())
        yield
        watching.cancel()

    async def _get_console(self, request: Request) -> Response:
        self._access.check_console(dict(request.scope["headers"]))
        return await self._console.page(request.query_params)

    async def _get_health(self, _: Request) -> Response:
        await self._health.refresh()
        if not self._health.is_up or self._health.generation is None:
            # The cause names paths or hosts, and this page takes no key.
            raise Refusal(
                503, "The target is down, or has no model. The service's log says which.", RETRY_SOON
            )
        return JSONResponse({"status": "ok", "generation": self._health.generation.name})

    async def _get_metrics(self, _: Request) -> Response:
        await self._health.refresh()
        return Response(generate_latest(self._metrics), media_type=CONTENT_TYPE_LATEST)

    async def _get_openapi(self, _: Request) -> Response:
        return self._openapi


async def _refused(_: Request, error: Exception) -> Response:
    return refusal_for(error).response()


async def _not_served(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return Refusal(
        error.status_code, f"{error.detail}. /openapi.json lists the calls.", error.headers
    ).response()
