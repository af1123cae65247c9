"""The applications that the service is measured beside. Each worker makes one, from the environment."""

import os

import numpy as np
import orjson

TARGET, SAVED_MODEL = "BENCHMARK_TARGET", "BENCHMARK_SAVED_MODEL"


def _implicit_recommender():
    import pandas as pd
    from implicit.nearest_neighbours import CosineRecommender
    from scipy.sparse import csr_matrix

    model = CosineRecommender.load(f"{os.environ[SAVED_MODEL]}.npz")
    names = pd.read_parquet(f"{os.environ[SAVED_MODEL]}.items")["item"].astype(str).tolist()
    columns = {name: column for column, name in enumerate(names)}

    def recommend(history, k):
        known = [columns[item] for item in history if item in columns]
        row = csr_matrix((np.ones(len(known)), known, [0, len(known)]), (1, len(names)))
        found, scores = model.recommend(0, row, N=k)
        pairs = zip(found.tolist(), scores.tolist(), strict=True)
        return {"hits": [{"item": names[column], "score": score} for column, score in pairs]}

    return recommend


def peer():
    """FastAPI around implicit's kNN, written in two ways."""
    from fastapi import FastAPI
    from pydantic import BaseModel

    class Query(BaseModel):
        history: list[str]
        k: int = 10

    app, recommend = FastAPI(openapi_url=None), _implicit_recommender()

    # The quickest way: no thread, and a return type, with which pydantic writes the JSON.
    @app.post("/async")
    async def on_the_event_loop(query: Query) -> dict:
        return recommend(query.history, query.k)

    # What FastAPI's manual advises for a library that has no `await`.
    @app.post("/def")
    def in_a_thread(query: Query):
        return recommend(query.history, query.k)

    return app


def _answerer():
    """Our library, with none of the service's checks or metrics."""
    import indicator
    from indicator.serving.request import Recommend

    shop = indicator.Recommender(os.environ[TARGET])

    def answer(body):
        hits, generation, arm = shop.answer(Recommend.of(orjson.loads(body)))
        return orjson.dumps({"hits": [hit.as_json() for hit in hits], "generation": generation, "arm": arm})

    return answer


def plain_asgi():
    answer = _answerer()

    async def app(scope, receive, send):
        if scope["type"] == "http":
            reply = answer((await receive())["body"])
            headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": reply})

    return app


def starlette():
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    answer = _answerer()

    async def recommend(request):
        return Response(answer(await request.body()), media_type="application/json")

    return Starlette(routes=[Route("/v1/recommend", recommend, methods=["POST"])])


def fastapi():
    from fastapi import FastAPI, Request, Response

    app, answer = FastAPI(), _answerer()

    @app.post("/v1/recommend")
    async def recommend(request: Request):
        return Response(answer(await request.body()), media_type="application/json")

    return app
