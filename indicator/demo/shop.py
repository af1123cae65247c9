"""A seeded synthetic shop, for the demo and the tests."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from indicator.core.vocabulary import DAY

DEPARTMENTS = {
    "garden": ("trowel", "planter", "watering can", "bird feeder", "pruner"),
    "kitchen": ("skillet", "whisk", "teapot", "chopping board", "colander"),
    "camping": ("tent", "lantern", "sleeping bag", "stove", "hammock"),
    "cycling": ("helmet", "pannier", "bike pump", "saddle", "bike light"),
    "baby": ("bib", "rattle", "cot sheet", "sling", "bottle"),
    "office": ("desk lamp", "notebook", "stapler", "pen set", "file box"),
    "pets": ("dog lead", "cat bed", "feeding bowl", "chew toy", "pet brush"),
    "fitness": ("yoga mat", "kettlebell", "jump rope", "foam roller", "gym bag"),
    "crafts": ("yarn set", "easel", "sketchbook", "paint box", "sewing kit"),
    "bathroom": ("towel", "soap dish", "bath mat", "mirror", "robe"),
    "music": ("ukulele", "metronome", "music stand", "capo", "headphones"),
    "tools": ("hammer", "spirit level", "drill", "saw", "clamp"),
}
STYLES = (
    "Classic",
    "Compact",
    "Deluxe",
    "Everyday",
    "Folding",
    "Large",
    "Nordic",
    "Recycled",
    "Travel",
    "Vintage",
)
START = 1_735_689_600_000_000
"""2025-01-01, in microseconds."""


class SyntheticShop(NamedTuple):
    events: pa.Table
    items: pa.Table


def synthetic_shop(*, users: int = 2_000, drift: float = 0.12, seed: int = 0) -> SyntheticShop:
    """A year of purchases. Before each, the customer moves to another department with probability `drift`.

    Three purchases in ten are from any department, so one item says little about a customer.
    """
    random = np.random.default_rng(seed)
    catalogue = [
        (department, f"{style} {product}")
        for department, products in DEPARTMENTS.items()
        for product in products
        for style in STYLES
    ]
    ids = np.array([f"SKU-{number:03}" for number in range(len(catalogue))])
    width = len(catalogue) // len(DEPARTMENTS)
    appeal = random.permutation(1 / np.arange(3, width + 3) ** 0.7)

    user = np.repeat(np.arange(users), random.integers(8, 45, users))
    time = random.integers(0, 365 * DAY, len(user))
    time = time[np.lexsort((time, user))]
    moves = (random.random(len(user)) < drift) | (np.diff(user, prepend=-1) != 0)
    interest = random.integers(len(DEPARTMENTS), size=moves.sum())[np.cumsum(moves) - 1]
    strays = random.random(len(user)) < 0.3
    department = np.where(strays, random.integers(len(DEPARTMENTS), size=len(user)), interest)
    item = department * width + random.choice(width, len(user), p=appeal / appeal.sum())

    events = {
        "user": np.char.add("customer-", user.astype(str)),
        "item": ids[item],
        "time": pa.array(START + time, pa.timestamp("us", "UTC")),
    }
    items = {
        "item": ids,
        "title": [title for _, title in catalogue],
        "category": [department for department, _ in catalogue],
        "price": np.round(random.lognormal(2.8, 0.6, len(ids)), 2),
    }
    return SyntheticShop(pa.table(events).sort_by("time"), pa.table(items))


def with_guests(shop: SyntheticShop, *, orders: int = 3_000, seed: int = 0) -> pa.Table:
    """The shop's log with orders, and guests too. A guest takes an item and its department's next product.

    Only `together` learns from guests.
    """
    random = np.random.default_rng(seed)
    width = len(shop.items) // len(DEPARTMENTS)
    first = random.integers(len(shop.items), size=orders)
    second = first - first % width + (first + len(STYLES)) % width
    guests = {
        "user": pa.nulls(2 * orders, pa.string()),
        "item": shop.items["item"].take(np.column_stack((first, second)).ravel()),
        "time": shop.events["time"].take(random.integers(len(shop.events), size=orders).repeat(2)),
    }
    order = np.concatenate((np.arange(len(shop.events)), len(shop.events) + np.arange(orders).repeat(2)))
    log = pa.concat_tables([shop.events, pa.table(guests)])
    return log.append_column("order", pa.array(np.char.add("order-", order.astype(str)))).sort_by("time")
