"""What the ranker knows of each item: how it sells, who takes it, and where it lies among the others."""

from dataclasses import replace
from functools import partial

import numpy as np

from indicator.core.arrays import Floats, Ints, offsets_of
from indicator.core.compiled import compiled, prefetch
from indicator.core.vocabulary import DAY
from indicator.data.events import Events
from indicator.data.share import Share
from indicator.model.model import Model
from indicator.model.network import PERIODS, TRAIT_UNIT
from indicator.serving.query import places
from indicator.training.engine import Counts
from indicator.training.evidence import Evidence
from indicator.training.ranker.sample import everyone, sampled
from indicator.training.ranker.vectors import vectors_of

SPANS = np.array([1, 16, 4, 0.25, 0.05])
"""How slowly counts fade, in multiples of the span of the log's latest 3% of events."""
WHOLE = 2**16
"""Sums are in parts of this, so that they add up exactly in any order."""
USERS, AGAIN, LENGTH, PLACE, DAYS_APART, FIRSTS = range(6)
LATEST = FIRSTS + len(SPANS)
COLUMNS = LATEST + len(SPANS)

SAMPLE_EVENTS = 1_500_000
MOST_UNITS = np.iinfo(np.int16).max


def with_traits(model: Model, evidence: Evidence) -> Model:
    sample = sampled(evidence.engine, everyone, users=SAMPLE_EVENTS, events=SAMPLE_EVENTS)
    periods = np.quantile(sample.time, np.arange(1, PERIODS) / PERIODS, method="lower").astype(np.int64)
    manifest = model.manifest.model_copy(update={"periods": tuple(periods.tolist())})
    return replace(model, manifest=manifest, traits=_traits(evidence, sample, periods))


def _traits(evidence: Evidence, sample: Events, periods: Ints) -> Ints:
    """Items down: 1 if the item has events, and then the columns that `indicator.model.network` names."""
    size, primary = len(evidence.log.items), evidence.primary
    spans = SPANS * evidence.usual_days * DAY
    sums = evidence.engine.total(partial(_tally, primary, size, evidence.log.last_time, spans))
    bought, other = sums["primary"] / WHOLE, sums["other"] / WHOLE
    buyers, repeats = bought[:, USERS], np.maximum(sums["events"] - bought[:, USERS], 0)
    ages = (evidence.log.last_time - sample.time) / (evidence.usual_days * DAY)
    vectors = vectors_of(sample, ages)
    is_known = buyers + other[:, USERS] > 0
    columns = [
        is_known,
        _log_share(buyers),
        _rate(bought[:, LENGTH], buyers),
        _rate(bought[:, PLACE], buyers),
        np.log(_rate(bought[:, AGAIN], buyers) + 1e-3),
        *map(_log_share, bought[:, FIRSTS:].T),
        np.log(_rate(repeats, buyers) + 1e-3),
        np.log1p(_rate(bought[:, DAYS_APART], repeats)),
        *np.log(np.linalg.norm(vectors[:, 1], axis=2) + 0.1).T,
        *_of_sample(sample, ages, primary),
    ]
    if len(evidence.log.actions) > 1:
        columns += map(_log_share, other[:, [USERS, LATEST, LATEST + 2, LATEST + 3]].T)
    parts = [np.column_stack(columns), _by_period(sample, periods), vectors.reshape(size, -1)]
    traits = np.hstack([_in_units(part) for part in parts])
    traits[~is_known] = 0
    return traits


def _in_units(values: Floats) -> Ints:
    units: Ints = np.rint(values / TRAIT_UNIT).clip(-MOST_UNITS, MOST_UNITS).astype(np.int16)
    return units


def _by_period(events: Events, periods: Ints) -> Floats:
    """Items down: the percentage of each period's events."""
    cells = events.item.astype(np.int64) * PERIODS + periods.searchsorted(events.time)
    counts = np.bincount(cells, minlength=len(events.items) * PERIODS).reshape(-1, PERIODS)
    percentages: Floats = 100 * counts / counts.sum(axis=0).clip(min=1)
    return percentages


def _of_sample(events: Events, ages: Floats, primary: str) -> list[Floats]:
    """How much of its basket an item is, on average and in the latest sales; its first and mean age."""
    size = len(events.items)
    is_bought = events.action == events.actions.index(primary)
    bought = events.item[is_bought]
    starts, stops = places(events.time[is_bought], offsets_of(np.bincount(events.user[is_bought])))
    parts = 1 / (stops - starts)
    first = np.zeros(size)
    np.maximum.at(first, events.item, ages)

    def by_item(items: Ints, amounts: Floats | None = None) -> Floats:
        return np.bincount(items, amounts, size).astype(np.float64)

    return [
        np.log(_rate(by_item(bought, parts), by_item(bought)) + 1e-3),
        _log_share(by_item(bought, parts / (1 + ages[is_bought] / 4) ** 4)),
        np.log1p(first),
        np.log1p(by_item(events.item, ages) / by_item(events.item).clip(min=1)),
    ]


def _log_share(counts: Floats) -> Floats:
    """Shares, as a count's scale changes with the log's length and the season."""
    shares: Floats = np.log((counts + 0.1) / (counts.sum() + 1)) + 8
    return shares


def _rate(amounts: Floats, counts: Floats) -> Floats:
    """Each item's mean, as if it had three more counts at the mean of all items."""
    rates: Floats = (amounts + 3 * amounts.sum() / max(float(counts.sum()), 1)) / (counts + 3)
    return rates


def _tally(primary: str, items: int, now: int, spans: Floats, share: Share) -> Counts:
    sums = {name: np.zeros((items, COLUMNS), np.int64) for name in ("primary", "other")}
    for action, lists in share.timelines.items():
        own = sums["primary" if action == primary else "other"]
        _add_up(lists.offsets, lists.item, lists.first, lists.time, now, spans, own)
    events = share.events
    return sums | {
        "events": np.bincount(events.item[events.action == events.actions.index(primary)], minlength=items)
    }


@compiled
def _add_up(
    offsets: Ints, items: Ints, firsts: Ints, lasts: Ints, now: int, spans: Floats, sums: Ints
) -> None:
    for user in range(len(offsets) - 1):
        start, stop = offsets[user], offsets[user + 1]
        log_length = int(WHOLE * np.log(max(stop - start, 1)))
        newer = 0
        for event in range(start, stop):
            prefetch(sums, items[min(event + 8, len(items) - 1)] * COLUMNS)
            if event > start and lasts[event] < lasts[event - 1]:
                newer = event - start
            row = sums[items[event]]
            row[USERS] += WHOLE
            row[AGAIN] += WHOLE * (firsts[event] < lasts[event])
            row[LENGTH] += log_length
            row[PLACE] += WHOLE * newer // (stop - start)
            row[DAYS_APART] += int(WHOLE * ((lasts[event] - firsts[event]) / DAY))
            for number, span in enumerate(spans):
                row[FIRSTS + number] += _faded(now - firsts[event], span)
                row[LATEST + number] += _faded(now - lasts[event], span)


@compiled
def _faded(age: int, span: float) -> int:
    return int(WHOLE / (1 + age / (4 * span)) ** 4)
