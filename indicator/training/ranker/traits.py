"""What the ranker knows of each item: how it sells, who takes it, and where it lies among the others."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints
from indicator.core.compiled import compiled, prefetch
from indicator.core.vocabulary import DAY
from indicator.data.events import Events
from indicator.data.share import Share
from indicator.model.network import DIMENSIONS
from indicator.training.engine import Counts
from indicator.training.evidence import Evidence
from indicator.training.ranker.sample import everyone, sampled

SPANS = np.array([1, 16, 4, 0.25, 0.05])
"""How slowly counts fade, in multiples of the span of the log's latest 3% of events."""
WHOLE = 2**16
"""Sums are in parts of this, so that they add up exactly in any order."""
USERS, AGAIN, LENGTH, PLACE, DAYS_APART, FIRSTS = range(6)
LATEST = FIRSTS + len(SPANS)
COLUMNS = LATEST + len(SPANS)

SAMPLE_EVENTS = 1_500_000
POWER_STEPS = 2
ITEM_DAMPING, USER_DAMPING, MEMORY = 0.25, 0.25, 20


def traits_of(evidence: Evidence) -> Floats:
    """Items down: 1 if the item has events, the traits of `TASTE`, the other traits, and its vector."""
    size, primary = len(evidence.log.items), evidence.primary
    spans = SPANS * evidence.usual_days * DAY
    sums = evidence.engine.total(partial(_tally, primary, size, evidence.log.last_time, spans))
    bought, other = sums["primary"] / WHOLE, sums["other"] / WHOLE
    buyers, repeats = bought[:, USERS], np.maximum(sums["events"] - bought[:, USERS], 0)
    vectors = _vectors(
        sampled(evidence.engine, everyone, users=SAMPLE_EVENTS, events=SAMPLE_EVENTS), evidence
    )
    lengths = np.linalg.norm(vectors, axis=1)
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
        np.log(lengths / max(np.average(lengths, weights=buyers), 1e-9) + 0.01),
    ]
    if len(evidence.log.actions) > 1:
        columns += map(_log_share, other[:, [USERS, LATEST, LATEST + 2, LATEST + 3]].T)
    traits = np.empty((size, len(columns) + DIMENSIONS), np.float32)
    traits[:, : len(columns)] = np.column_stack(columns)
    traits[:, len(columns) :] = vectors / np.maximum(lengths, 1e-12)[:, None]
    traits[~is_known] = 0
    return traits


def _log_share(counts: Floats) -> Floats:
    """Shares, as a count's scale changes with the log's length and the season."""
    shares: Floats = np.log((counts + 0.1) / (counts.sum() + 1)) + 8
    return shares


def _rate(amounts: Floats, counts: Floats) -> Floats:
    """Each item's mean, as if it had three more counts at the mean of all items."""
    rates: Floats = (amounts + 3 * amounts.sum() / max(counts.sum(), 1)) / (counts + 3)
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


def _vectors(events: Events, evidence: Evidence) -> Floats:
    """Items down: a randomised SVD of the sample's users x items, with old events and big counts damped."""
    size = len(events.items)
    _, latest = np.unique(events.user.astype(np.int64) * size + events.item, return_index=True)
    items, item = np.unique(events.item[latest], return_inverse=True)
    user, age = events.user[latest], (evidence.log.last_time - events.time[latest]) / DAY
    values = 1 / (1 + age / (MEMORY * evidence.usual_days))
    values *= (np.bincount(user)[user] + 3.0) ** -USER_DAMPING * (
        np.bincount(item)[item] + 3.0
    ) ** -ITEM_DAMPING
    matrix = csr_array((values.astype(np.float32), (user, item)), (len(events.users), len(items)))

    width = min(DIMENSIONS + 8, *matrix.shape)
    basis = np.random.default_rng(0).standard_normal((len(items), width), np.float32)
    for _ in range(POWER_STEPS + 1):
        basis = _orthonormal(matrix.T @ (matrix @ basis))
    projected = matrix @ basis
    squares, turn = np.linalg.eigh(projected.T @ projected)
    strongest = turn[:, ::-1] * np.maximum(squares[::-1], 0) ** 0.25
    vectors = np.zeros((size, DIMENSIONS), np.float32)
    vectors[items, : min(DIMENSIONS, width)] = basis @ strongest[:, :DIMENSIONS]
    return vectors


def _orthonormal(columns: Floats) -> Floats:
    """Columns with the same span. For a tall matrix this is several times as quick as QR."""
    squares, turn = np.linalg.eigh((columns.T @ columns).astype(np.float64))
    basis: Floats = columns @ (turn / np.sqrt(np.maximum(squares, 1e-7 * squares[-1]))).astype(np.float32)
    return basis
