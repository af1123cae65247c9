"""From an engine's log to a model: count, score and cut, weigh, round."""

from datetime import timedelta

import numpy as np
from scipy.sparse import vstack

from indicator.core.arrays import Floats, Ints
from indicator.core.vocabulary import EPOCH, Items
from indicator.data.actions import named_in, refuse_typos
from indicator.errors import IndicatorError
from indicator.model.manifest import Manifest, Summary
from indicator.model.model import Model
from indicator.settings import Settings
from indicator.training.engine import Engine
from indicator.training.evidence import Evidence
from indicator.training.placements.blocks import with_placements
from indicator.training.placements.new_items import with_titles
from indicator.training.placements.variants import on_products
from indicator.training.ranker.learn import equipped, learn
from indicator.training.rounding import TOTAL_OF_ACTIONS, rounded
from indicator.training.signals import all_signals, plain_signals


def fit(engine: Engine, settings: Settings, *, items: Items | None = None, quiet: bool = False) -> Model:
    """`items` is the catalogue."""
    if settings.training.group_by:
        engine = on_products(engine, items, settings.training.group_by)
    learned = learn(engine, settings, model_of)
    evidence = Evidence(engine, settings.training, quiet=quiet)
    model = with_placements(equipped(model_of(evidence, settings), evidence, learned), evidence)
    del engine, evidence  # Titles set the peak of the job's memory, and need none of the log.
    return with_titles(model, items or {})


def model_of(evidence: Evidence, settings: Settings) -> Model:
    training, actions = settings.training, tuple(evidence.log.actions)
    if unknown := settings.query.weights.keys() - set(actions):
        raise IndicatorError(
            f"The config has a weight for {min(unknown)!r}; the log's actions are {actions}."
        )
    refuse_typos(named_in(settings.query.exclude_seen), actions)
    signals = plain_signals(evidence) if training.plain else all_signals(evidence, training)

    stacked = signals.blocks[0] if len(actions) == 1 else vstack(signals.blocks, format="csr")
    weights, unit = rounded(stacked, TOTAL_OF_ACTIONS)

    clusters = training.clusters or 1
    cluster: Ints = np.zeros(len(signals.offered), np.int32)
    routes: Floats = np.zeros((0, 1), np.float32)
    if clusters > 1:
        # Imported here, as SciPy's clustering takes a while to load.
        from indicator.training.clusters import clustered

        cluster, routes = clustered(weights, actions.index(evidence.primary), signals.offered, clusters)
    summary = Summary(
        events=evidence.log.events,
        users=evidence.users,
        items=int(signals.offered.sum()),
        indicators=sum(scores.nnz for scores in evidence.indicators.values()),
        left_out=dict(evidence.log.left_out),
        capped_users=int(evidence.capped["users"]),
        capped_items=int(evidence.capped["items"]),
        last_event=EPOCH + timedelta(microseconds=evidence.log.last_time) if evidence.log.timed else None,
    )
    manifest = Manifest(
        primary=evidence.primary,
        actions=actions,
        unit=unit,
        clusters=clusters,
        summary=summary,
        training=training,
        query=settings.served_query,
    )
    return Model(
        manifest=manifest,
        items=evidence.log.items,
        weights=weights,
        scores=evidence.indicators,
        buyers=evidence.buyers,
        offered=signals.offered,
        popular=(1 + evidence.popular(training.popular_days)).astype(np.float32),
        trending=(1 + evidence.recent(training.trending_days).faded).astype(np.float32),
        cluster=cluster,
        routes=routes,
    )
