"""The client, with what the service needs beyond its public methods."""

from collections.abc import Iterator

from indicator.model.manifest import Generation
from indicator.recommender import Recommender
from indicator.serving.request import BuyAgain, Rank, Recommend, SearchBoost, Similar, Together
from indicator.targets import catalogue, experiment, feeds

ANYONE = "health check"
"""The user that probes ask for. Nothing is stored for them."""


class Shop(Recommender):
    def __init__(self, target: str, *, timeout: float) -> None:
        super().__init__(target, timeout=timeout)
        self.location = target
        self.is_local = not self._target.live.is_remote
        self._warm: str | None = None

    def generation(self) -> Generation:
        return self._target.index(fresh=True).generation

    def probe(self) -> Generation:
        """Raise unless a user's list can be made. Warm up a generation that is new."""
        generation = self.generation()
        hits = self.answer(Recommend.of({"user": ANYONE, "rerank": False}), enter=False).hits
        if generation.name != self._warm:
            self._warm_up([hit.item for hit in hits] or [ANYONE])
            self._warm = generation.name
        return generation

    def has_experiment(self) -> bool:
        return experiment.latest(self._target.live) is not None

    def items_called(self, text: str) -> Iterator[str]:
        """The item with this id, then those whose title has all of these words, in any case."""
        if not feeds.unknown(self._target, [text]):
            yield text
        words = text.casefold().split()
        for item, document, _ in catalogue.changes(self._target.catalogue):
            title = str(catalogue.properties_in(document).get("title", "")).casefold()
            if all(word in title for word in words):
                yield item

    def _warm_up(self, items: list[str]) -> None:
        """Compile the loops of every placement, and load what they read."""
        for rerank in True, False:
            for kind in Recommend, BuyAgain, SearchBoost:
                self.answer(kind.of({"history": items, "rerank": rerank}))
            self.answer(Rank.of({"items": items, "history": items[:1], "rerank": rerank}))
        self.answer(Similar.of({"item": items[0]}))
        self.answer(Together.of({"items": items[:1]}))
