"""The client."""

from collections.abc import Iterable
from typing import Any

from indicator.client.experiments import ExperimentMethods
from indicator.client.items import ItemMethods
from indicator.core.arguments import Id
from indicator.serving.hits import Answer, Hit
from indicator.serving.index import Index
from indicator.serving.placements import Context, hits_for
from indicator.serving.plan import check_actions
from indicator.serving.request import BuyAgain, Rank, Recommend, Request, SearchBoost, Similar, Together
from indicator.serving.search import parameters_of
from indicator.targets.histories.log import recorded_actions


class Recommender(ExperimentMethods, ItemMethods):
    """Queries one target. Share one between threads; it follows new generations by itself.

    `timeout` is the seconds that Solr gets to answer each request. A placement's options are the fields
    of its class in `indicator.serving.request`.
    """

    def recommend(self, user: Id | None = None, **options: Any) -> list[Hit]:
        """The best `k` items for a stored user, a passed `history` (oldest first), or one after the other.

        >>> [hit.item for hit in shop.recommend("c0", k=1)]
        ['pot']
        >>> [hit.item for hit in shop.recommend(history=["mug", "lamp"], k=2, where={"price": {"max": 5}})]
        ['bulb', 'tea']
        """
        options["user"] = user
        return self.answer(Recommend.of(options)).hits

    def similar(self, item: Id | Iterable[Id] | None = None, k: int = 10, **options: Any) -> list[Hit]:
        """For a product page: the items that are like this one, or like several that count equally.

        >>> [hit.item for hit in shop.similar("mug", k=2)]
        ['tea', 'pot']
        """
        return self.answer(Similar.of({"item": item, "k": k, **options})).hits

    def together(self, items: Id | Iterable[Id], **options: Any) -> list[Hit]:
        """For a cart: the items that are bought in the same order as these.

        >>> [hit.item for hit in shop.together(["mug", "tea"], backfill="none")]
        ['pot']
        """
        return self.answer(Together.of({"items": items, **options})).hits

    def buy_again(self, user: Id | None = None, **options: Any) -> list[Hit]:
        """What the user has bought and is still available, the likeliest to be bought again first.

        >>> shop.hide("mug")
        >>> [hit.item for hit in shop.buy_again("c0")]
        ['tea']
        """
        return self.answer(BuyAgain.of({"user": user, **options})).hits

    def rank(self, items: Iterable[Id], user: Id | None = None, **options: Any) -> list[Hit]:
        """For a category page: all of the items, best first. Where nothing is known, their order stays.

        >>> [hit.item for hit in shop.rank(["lamp", "bulb", "pot"], "c0")]
        ['pot', 'lamp', 'bulb']
        """
        return self.answer(Rank.of({"items": items, "user": user, **options})).hits

    def search_boost(self, user: Id | None = None, **options: Any) -> dict[str, str]:
        """Parameters that personalise an edismax query on a collection whose `field` holds item ids.

        >>> "boost" in shop.search_boost("c0", field="sku"), shop.search_boost("a stranger", field="sku")
        (True, {})
        """
        request = SearchBoost.of({"user": user, **options})
        return parameters_of(request, self.answer(request).hits)

    def answer(self, request: Request, *, enter: bool = True) -> Answer:
        """The hits for any placement's request, with the generation that gave them.

        A user's first `recommend` enters them into the running experiment, unless `enter` is False.
        """
        user = request.stored_user

        def on(index: Index) -> Answer:
            index = index.for_batch()
            generation = index.generation
            check_actions(request, generation.manifest, lambda: recorded_actions(self._target.live))
            if user is None or not isinstance(request, Recommend):
                stored = {} if user is None else self._history_of(index, user)
                context = Context(index, stored, generation.manifest.query, self.properties)
                return Answer(hits_for(request, context), generation.name)
            participant = self._participant(index, user, request.model_fields_set)
            hits = hits_for(
                request, Context(index, participant.history, participant.settings, self.properties)
            )
            if enter:
                self._enter(participant)
            return Answer(hits, generation.name, participant.arm)

        return self._on_serving(on)
