"""The client."""

from collections.abc import Iterable
from typing import Any

from indicator.client.items import ItemMethods
from indicator.client.users import UserMethods
from indicator.core.arguments import Id
from indicator.data.actions import own_name
from indicator.data.histories import Histories, followed_by
from indicator.errors import UnknownNameError
from indicator.serving.hits import Answer, Hit, hits_of
from indicator.serving.index import Index
from indicator.serving.pipeline import lists_for, question_of
from indicator.serving.plan import Plan
from indicator.serving.request import Page, Recommend, Request, Similar


class Recommender(UserMethods, ItemMethods):
    """Queries one target. Share one between threads; it follows new generations by itself.

    `timeout` is the seconds that Solr gets to answer each request.
    """

    def recommend(self, user: Id | None = None, **options: Any) -> list[Hit]:
        """The best `k` items for a stored user, a passed `history` (oldest first), or one after the other.

        The options are the fields of `Recommend`.
        """
        options["user"] = user
        return self.answer(Recommend.of(options)).hits

    def similar(self, item: Id | Iterable[Id], k: int = 10, **options: Any) -> list[Hit]:
        """The items that go with one item, or with a cart of items that count equally."""
        return self.answer(Similar.of({"item": item, "k": k, **options})).hits

    def answer(self, request: Request) -> Answer:
        """The hits for a request, with the generation that gave them."""

        def on(index: Index) -> Answer:
            index = index.for_batch()
            settings = index.generation.manifest.query
            if isinstance(request, Similar):
                cart = {index.generation.manifest.primary: {item: [0] for item in request.item}}
                histories = Histories.of(cart, index.numbers, timed=True)
                changes = {
                    "recent": "all",
                    "decay": 0.6,
                    "weights": {},
                    "exclude_seen": True,
                    "rerank": False,
                }
                settings = settings.model_copy(update=changes)
            else:
                assert isinstance(request, Recommend)
                histories = self._histories(index, request)
            assert isinstance(request, Page)
            plan = Plan.of(request, index, settings)
            question = question_of(index, histories, plan)
            lists = lists_for(index, question, plan, self.properties)
            return Answer(hits_of(index, question, lists, request, self.properties), index.generation.name)

        return self._on_serving(on)

    def _histories(self, index: Index, request: Recommend) -> Histories:
        manifest = index.generation.manifest
        history = {} if request.user is None else self._history_of(index, request.user)
        timed = bool(history)
        if request.history:
            passed = {
                own_name(action, manifest.actions, manifest.primary) if action else manifest.primary: items
                for action, items in request.history.items()
            }
            history = followed_by(history, passed)
        if request.weights and request.weights.keys().isdisjoint((*manifest.actions, *history)):
            named, known = min(request.weights), list(manifest.actions)
            raise UnknownNameError(f"The model has no action {named!r:.80}. Its actions: {known}.")
        return Histories.of(history or {manifest.primary: {}}, index.numbers, timed=timed)
