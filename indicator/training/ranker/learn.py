"""Cut the log, gather examples, fit the network, and check it against the sum."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from indicator.core.arrays import Floats, Ints
from indicator.data.cases import average_precision
from indicator.errors import IndicatorError
from indicator.model.manifest import Check
from indicator.model.model import Model
from indicator.model.network import Network
from indicator.serving.memory.index import MemoryIndex
from indicator.serving.pipeline import lists_for, query_chunks, question_of
from indicator.serving.plan import Plan
from indicator.serving.rules import Order
from indicator.settings import Settings
from indicator.training.engine import Engine
from indicator.training.evidence import Evidence, primary_action
from indicator.training.ranker.cuts import cuts_of
from indicator.training.ranker.descent import network_for
from indicator.training.ranker.examples import Examples, K, Lesson, examples_of, lessons
from indicator.training.ranker.traits import with_traits

log = logging.getLogger(__name__)

FEWEST_EVENTS, FEWEST_EXAMPLES, FEWEST_RETURNING = 10_000, 300, 20
MOST_CUTS, EVENTS_IN_ALL_CUTS = 10, 6_000_000
ENOUGH_CUTS, ENOUGH_EXAMPLES = 4, 8_000
"""Several periods keep the ranker from learning one period's fashions, but each costs a training."""
QUERIES_PER_CUT = 4_000
HALF_LIFE = 5_000
"""A cut's examples count half if the later cuts have this many."""
CHECKED_SHARE = 0.2
CLEARLY = 2.0
"""Standard errors."""


ModelOf = Callable[[Evidence, Settings], Model]


class Learned(NamedTuple):
    network: Network
    check: Check


def learn(engine: Engine, settings: Settings, model_of: ModelOf) -> Learned | None:
    """None if the settings want no ranker, or the log has no times or is too small to learn from."""
    training = settings.training
    if training.plain or not training.ranker or not engine.log.timed or engine.log.events < FEWEST_EVENTS:
        return None
    settings = settings.but(training=training.without("clusters"), query=settings.query.without("probe"))
    examples: list[Examples] = []
    checked: tuple[Model, Lesson] | None = None
    queries = 0
    # Threads in BLAS could change the last bits of a sum, and so the model.
    with threadpool_limits(1, "blas"):
        for cuts, (model, asked) in enumerate(_earlier_models(engine, settings, model_of), 1):
            if checked is None:
                is_checked = np.random.default_rng(0).random(asked[0].cases.user.max() + 1) < CHECKED_SHARE
                users = np.flatnonzero(is_checked)
                checked = model, asked[0].of_users(users)
                asked = [lesson.of_users(users, invert=True) for lesson in asked]
            index = MemoryIndex(model)
            found = [part for lesson in asked for part in examples_of(index, lesson)]
            examples += [part._replace(gains=part.gains * 0.5 ** (queries / HALF_LIFE)) for part in found]
            queries += sum(len(part.offsets) - 1 for part in found)
            if cuts >= ENOUGH_CUTS and queries >= ENOUGH_EXAMPLES:
                break
        if checked is None or not checked[1].cases or queries < FEWEST_EXAMPLES:
            return None
        network = network_for(examples)
        return Learned(network, _check(network, *checked))


def _earlier_models(
    engine: Engine, settings: Settings, model_of: ModelOf
) -> Iterator[tuple[Model, list[Lesson]]]:
    """For each cut after which enough users came back: the model at that time, and what they asked of it."""
    primary = primary_action(engine.log.actions, settings.training.primary)
    for cut in cuts_of(engine, primary, min(MOST_CUTS, max(1, EVENTS_IN_ALL_CUTS // engine.log.events))):
        if len(cut.sample.users) < FEWEST_RETURNING:
            continue
        asked = list(lessons(cut.sample, cut.time, primary, settings.query, QUERIES_PER_CUT))
        if not asked[0].cases:
            continue
        log.info("Learning the ranker from the log's first %s events", f"{cut.before.log.events:,}")
        try:
            evidence = Evidence(cut.before, settings.training, quiet=True)
        except IndicatorError:  # the primary action had not begun; any other cause stops the main fit too
            return
        yield with_traits(model_of(evidence, settings), evidence), asked


def equipped(model: Model, evidence: Evidence, learned: Learned | None) -> Model:
    """The model with the ranker's check and, unless that was clearly worse than the sum, with the ranker."""
    if learned is None:
        return model
    model = replace(model, manifest=model.manifest.model_copy(update={"check": learned.check}))
    if not learned.check.kept:
        return model
    with threadpool_limits(1, "blas"):
        return replace(with_traits(model, evidence), network=learned.network)


def _check(network: Network, model: Model, lesson: Lesson) -> Check:
    assumed = Check(queries=len(lesson.cases), ranker=0, sum=0, trending=0, kept=True)
    index = MemoryIndex(
        replace(model, network=network, manifest=model.manifest.model_copy(update={"check": assumed}))
    )
    silent = dict.fromkeys(model.manifest.actions, 0.0)
    ranked, summed, trending = (
        _precisions(index, lesson._replace(settings=lesson.settings.but(**changes)))
        for changes in ({"rerank": True}, {"rerank": False}, {"weights": silent})
    )
    # A user's queries are alike, so the standard error comes from each user's total.
    _, user = np.unique(lesson.cases.user, return_inverse=True)
    gains = np.bincount(user, ranked - summed)
    kept = gains.mean() >= -CLEARLY * gains.std() / np.sqrt(len(gains))
    figures = {"ranker": ranked.mean(), "sum": summed.mean(), "trending": trending.mean()}
    return Check(
        queries=len(ranked), kept=bool(kept), **{name: round(float(one), 6) for name, one in figures.items()}
    )


def _precisions(index: MemoryIndex, lesson: Lesson) -> Floats:
    plan = Plan(lesson.settings, Order("trending"), K)

    def of_chunk(rows: Ints) -> Floats:
        cases = lesson.cases.take(rows)
        lists = lists_for(index, question_of(index, cases.histories, plan), plan)
        return average_precision(cases.hits_in(lists.items), cases.relevant.lengths, K)

    return np.concatenate(list(map(of_chunk, query_chunks(lesson.cases.lengths, index, plan))))
