"""The client."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from indicator.client.items import ItemMethods
from indicator.client.users import UserMethods
from indicator.core.arguments import Id, as_count, as_id, as_ids
from indicator.core.vocabulary import normal_name
from indicator.errors import IndicatorError, UnknownNameError
from indicator.limits import MAX_HITS
from indicator.serving.index import Index
from indicator.serving.query import query_of
from indicator.serving.ranking import Hit, capped_hits, explained, probing, top_hits
from indicator.serving.rules import known_property, order_of, pairs, rules_of
from indicator.settings import QuerySettings, Window
from indicator.targets.histories import stored as histories

Passed = Iterable[Id] | Mapping[str, Iterable[Id]]


class Options(TypedDict, total=False):
    """What `recommend` and `similar` both take. None is the same as leaving an option out."""

    offset: int | None
    """Skip this many hits."""
    exclude: Iterable[Id] | None
    where: Mapping[str, Any] | None
    """Property -> a value, a list of values, or {"min": ..., "max": ...}. All must hold."""
    where_not: Mapping[str, Any] | None
    """The same form. None may hold."""
    boost: Mapping[str, Mapping[Any, float]] | None
    """Property -> value -> multiplier. Below 1 it demotes."""
    max_per: Mapping[str, int] | None
    """Property -> how many hits may share one of its values."""
    backfill: str | None
    probe: int | None
    properties: Iterable[str] | None
    """Which properties each hit carries."""
    explain: bool | None
    """Give each hit its reasons."""


class Recommender(UserMethods, ItemMethods):
    """Queries one target. Share one between threads; it follows new generations by itself.

    `timeout` is the seconds that Solr gets to answer each request.
    """

    def recommend(
        self,
        user: Id | None = None,
        *,
        history: Passed | None = None,
        k: int = 10,
        recent: Window | None = None,
        decay: float | None = None,
        weights: Mapping[str, float] | None = None,
        exclude_seen: bool | None = None,
        **options: Unpack[Options],
    ) -> list[Hit]:
        """The best `k` items for a stored user, a passed history (oldest first), or one after the other.

        Query settings that are left out come from the model.
        """
        user_id = None if user is None else as_id(user, "user")
        lists = _lists_by_action(history)
        _check(options)

        def answer(index: Index) -> list[Hit]:
            manifest = index.generation.manifest
            settings = manifest.query.but(
                recent=recent,
                decay=decay,
                weights=None if weights is None else manifest.query.weights | dict(pairs(weights, "weights")),
                exclude_seen=exclude_seen,
                backfill=options.get("backfill"),
                probe=options.get("probe"),
            )
            passed = {action or manifest.primary: items for action, items in lists.items()}
            for named in passed, weights:
                _check_actions(named, manifest.actions)
            stored = {} if user_id is None else self._stored(index, user_id)
            return self._hits(index, histories.followed_by(stored, passed), settings, k, options)

        return self._on_serving(answer)

    def similar(self, item: Id | Iterable[Id], k: int = 10, **options: Unpack[Options]) -> list[Hit]:
        """The items that go with one item, or with a cart of items that count equally."""
        cart = dict.fromkeys(as_ids(item, "item"), 0)
        _check(options)

        def answer(index: Index) -> list[Hit]:
            manifest = index.generation.manifest
            backfill = options.get("backfill") or manifest.query.backfill
            probe = manifest.query.probe if options.get("probe") is None else options["probe"]
            settings = QuerySettings(recent="all", backfill=backfill, probe=probe)
            return self._hits(index, {manifest.primary: cart}, settings, k, options)

        return self._on_serving(answer)

    def _hits(
        self,
        index: Index,
        history: dict[str, dict[str, int]],
        settings: QuerySettings,
        k: int,
        options: Options,
    ) -> list[Hit]:
        k = as_count(k, "k", 1, MAX_HITS)
        query = query_of(history, index.generation.manifest, settings)
        order = order_of(index.kinds, settings.backfill)
        query = probing(index, query, settings.probe)
        if not options:
            return top_hits(index, query, order, k)

        offset = as_count(options.get("offset") or 0, "offset", 0, MAX_HITS - k)
        rules = rules_of(index.kinds, options.get("where"), options.get("where_not"), options.get("boost"))
        query = query._replace(rules=rules, excluded={*query.excluded, *map(str, options["exclude"] or ())})
        caps = {
            known_property(index.kinds, name): as_count(cap, "A cap in max_per", 1, MAX_HITS)
            for name, cap in pairs(options.get("max_per"), "max_per")
        }
        wanted = [known_property(index.kinds, name) for name in options["properties"] or ()]
        if caps:
            hits = capped_hits(index, query, order, offset + k, caps, self.properties)[offset:]
        else:
            hits = top_hits(index, query, order, offset + k)[offset:]
        if wanted:
            found = self.properties([hit.item for hit in hits])
            chosen = (
                {name: found[hit.item][name] for name in wanted if name in found[hit.item]} for hit in hits
            )
            hits = [hit._replace(properties=values) for hit, values in zip(hits, chosen, strict=True)]
        return explained(index, query, hits) if options.get("explain") else hits


def _check(options: Options) -> None:
    """Reject unknown options, and list the iterables, which a second attempt reads again."""
    if not options:
        return
    if unknown := options.keys() - Options.__annotations__.keys():
        raise IndicatorError(f"Unknown option {min(unknown)!r}. Known: {', '.join(Options.__annotations__)}.")
    exclude, properties = options.get("exclude"), options.get("properties")
    options["exclude"] = [] if exclude is None else as_ids(exclude, "excluded item")
    options["properties"] = [] if properties is None else as_ids(properties, "property")


def _lists_by_action(history: Passed | None) -> dict[str, list[str]]:
    """The action "" stands for the primary one."""
    if history is None:
        return {}
    if not isinstance(history, Mapping):
        return {"": as_ids(history, "item")}
    lists: dict[str, list[str]] = {}
    for action, items in history.items():
        lists.setdefault(normal_name(as_id(action, "action")), []).extend(as_ids(items, "item"))
    return lists


def _check_actions(named: Collection[str] | None, known: Sequence[str]) -> None:
    """An action that the model lacks is passed over, as after a rollback. All of them is a mistake."""
    if named and not any(normal_name(action) in known for action in named):
        raise UnknownNameError(f"The model has no action {min(named)!r:.80}. Its actions: {list(known)}.")
