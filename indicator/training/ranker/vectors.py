"""Where each item lies among the others: vectors under which a user's earlier items point to their next.

Each starts as a randomised SVD of a sample of the log. Adagrad then moves it, so that a few items drawn
from a history tell the item that came next from the next items of other histories.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from indicator.core.arrays import Floats, Ints, offsets_of
from indicator.core.compiled import compiled, in_threads
from indicator.data.events import Events
from indicator.model.network import DIMENSIONS, VECTORS
from indicator.serving.query import places
from indicator.training.ranker import svd

MEMORY = 20
"""An event counts half at this age."""
PASSES, MOST_EXAMPLES = 4, 280_000
"""The second bounds the time on a large log, whose vectors stay nearer to their start."""
GROUPS_PER_STEP, GROUP = 4, 64
"""An example's rivals are the others of its group."""
LEARNING_RATE, SHIFT_RATE = 0.25, 0.075
"""As a candidate, an item's vector has a shift, so that what follows it need not be what it follows."""
FIRST_SQUARE, SHARPNESS = 0.1, 6
LONGEST_REACH = 200
LARGE_BASKET, BASKET_POWER = 10, 0.7
"""A basket of n items gives as many examples as min(n, 10) ** 0.7 single items do."""


class Recipe(NamedTuple):
    start: Callable[[Ints, Ints, Floats], svd.Product]
    decay: float
    """The item r places back is drawn in proportion to r ** -decay."""
    draws: int


RECIPES = (Recipe(svd.shared_users, 0.4, 12), Recipe(svd.nearness, 1.2, 8))
"""One vector for lasting taste, and one for what a user is looking at now."""


class Pasts(NamedTuple):
    """For each event, in lists that lie newest first: the bounds of its moment, and the end of its list."""

    start: Ints
    stop: Ints
    end: Ints

    @classmethod
    def of(cls, user: Ints, time: Ints) -> Pasts:
        offsets = offsets_of(np.bincount(user))
        start, stop = places(time, offsets)
        return cls(start + offsets[user], stop + offsets[user], offsets[user + 1])

    def drawn(self, events: Ints, recipe: Recipe, random: np.random.Generator) -> Ints:
        """A row of earlier events for each of these. The events of one moment have the same chance."""
        first, power = self.stop[events, None], 1 - recipe.decay
        reach = np.minimum(self.end[events, None] - first, LONGEST_REACH)
        for_place, for_event = random.random((2, len(events), recipe.draws), np.float32)
        back = (1 + for_place * ((reach.astype(np.float32) + 1) ** power - 1)) ** (1 / power) - 1
        place = first + np.minimum(back.astype(np.int64), reach - 1)
        start = self.start[place]
        drawn: Ints = start + (for_event * (self.stop[place] - start)).astype(np.int64)
        return drawn


class Table:
    """A vector for each item, moved by Adagrad. Each example names a row of items."""

    def __init__(self, vectors: Floats, rate: float) -> None:
        self.vectors = vectors
        self._rate = rate
        self._squares = np.full(len(vectors), FIRST_SQUARE, np.float32)

    def sums(self, rows: Ints) -> Floats:
        return _row_sums(self.vectors, rows)

    def move(self, rows: Ints, slopes: Floats, share: float) -> None:
        rate = np.float32(self._rate * share)
        _move(self.vectors, self._squares, rows, slopes, np.vecdot(slopes, slopes), rate)


def vectors_of(events: Events, ages: Floats) -> Floats:
    """Items x 2 x recipes x dimensions: each item's vectors as a candidate, and then in a history.

    The events lie by user and then newest first. `ages` are in spans of the log's latest 3%.
    """
    items, item = np.unique(events.item, return_inverse=True)
    worth = (1 / (1 + ages / MEMORY)).astype(np.float32)
    latest = np.sort(np.unique(events.user.astype(np.int64) * len(items) + item, return_index=True)[1])
    pasts = Pasts.of(events.user, events.time)
    steps = _steps(pasts, worth)

    def fitted(recipe: Recipe) -> tuple[Floats, Floats]:
        start = svd.directions(recipe.start(events.user[latest], item[latest], worth[latest]), len(items))
        shared, shift = Table(start, LEARNING_RATE), Table(np.zeros_like(start), SHIFT_RATE)
        random = np.random.default_rng(0)
        for step, examples in enumerate(steps):
            histories, following = item[pasts.drawn(examples, recipe, random)], item[examples, None]
            of_histories, of_following = gradients(
                shared.sums(histories), shared.sums(following) + shift.sums(following)
            )
            left = 1 - step / len(steps)
            shared.move(histories, of_histories, left)
            shared.move(following, of_following, left)
            shift.move(following, of_following, left)
        as_candidate = shared.vectors + shift.vectors
        return as_candidate / _soft_lengths(as_candidate), shared.vectors

    vectors = np.zeros((len(events.items), 2, VECTORS, DIMENSIONS), np.float32)
    for number, roles in enumerate(in_threads(fitted, RECIPES)):
        vectors[items, 0, number], vectors[items, 1, number] = roles
    return vectors


def _steps(pasts: Pasts, worth: Floats) -> Ints:
    """Steps down: the events to predict."""
    sizes = pasts.stop - pasts.start
    shares = (pasts.stop < pasts.end) * np.minimum(sizes, LARGE_BASKET) ** BASKET_POWER / sizes
    per_step = GROUPS_PER_STEP * GROUP
    count = int(min(PASSES * shares.sum(), MOST_EXAMPLES)) // per_step * per_step
    chances = (shares * worth).cumsum()
    examples = chances.searchsorted((np.arange(count) + 0.5) / count * chances[-1])
    return np.random.default_rng(0).permutation(examples).reshape(-1, per_step)


def gradients(histories: Floats, following: Floats) -> tuple[Floats, Floats]:
    """Of -log(the softmax, over a group's items, of each history's cosine with its own), over `SHARPNESS`.

    Both arrays have a vector for each example.
    """
    histories, following = (part.reshape(-1, GROUP, part.shape[-1]) for part in (histories, following))
    lengths = np.sqrt(np.vecdot(histories, histories))[..., None] + 1e-6
    item_lengths = _soft_lengths(following)
    histories, following = histories / lengths, following / item_lengths
    errors = np.exp(histories @ (SHARPNESS * following).mT)
    errors /= errors.sum(axis=2, keepdims=True)
    errors -= np.eye(GROUP, dtype=np.float32)

    def before_scaling(slope: Floats, scaled: Floats, length: Floats) -> Floats:
        slope -= scaled * np.vecdot(slope, scaled)[..., None]
        return (slope / length).reshape(-1, slope.shape[-1])

    return (
        before_scaling(errors @ following, histories, lengths),
        before_scaling(errors.mT @ histories, following, item_lengths),
    )


def _soft_lengths(vectors: Floats) -> Floats:
    """Dividing by these leaves a short vector short, so that an item can match no history well."""
    lengths: Floats = np.sqrt(np.vecdot(vectors, vectors) + 1)[..., None]
    return lengths


@compiled
def _row_sums(vectors: Floats, rows: Ints) -> Floats:
    sums = np.zeros((len(rows), vectors.shape[1]), np.float32)
    for example, total in enumerate(sums):
        for item in rows[example]:
            vector = vectors[item]
            for column in range(len(total)):
                total[column] += vector[column]
    return sums


@compiled
def _move(
    vectors: Floats, squares: Floats, rows: Ints, slopes: Floats, norms: Floats, rate: np.float32
) -> None:
    for example, slope in enumerate(slopes):
        for item in rows[example]:
            squares[item] += norms[example]
            vector, stride = vectors[item], rate / np.sqrt(squares[item])
            for column in range(len(slope)):
                vector[column] -= stride * slope[column]
