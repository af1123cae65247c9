"""Train on products, where the log names their variants."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.arrays import Ints
from indicator.core.vocabulary import Items, Value
from indicator.data.events import Events
from indicator.data.share import Share
from indicator.data.variants import checked_products, products_of
from indicator.data.words import TITLE
from indicator.training.engine import Engine


def on_products(engine: Engine, catalogue: Items | None, group_by: str) -> Engine:
    """The same log, with each variant's events under its product."""
    products, number = numbered_products(engine.log.items, catalogue, group_by)
    grouped = engine.narrowed(partial(_share_of_products, products, number))
    grouped.log = replace(engine.log, items=products.to_pylist())
    return grouped


def numbered_products(items: list[str], catalogue: Items | None, group_by: str) -> tuple[pa.Array, Ints]:
    """The items' products, sorted, and each item's position among them."""
    product = checked_products(catalogue, group_by)
    ids = pa.array([product.get(item, item) for item in items], pa.large_string())
    products = pc.unique(ids).sort()
    return products, pc.index_in(ids, products).to_numpy()


def with_products(events: Events, products: pa.Array, number: Ints) -> Events:
    guests = None if events.guests is None else with_products(events.guests, products, number)
    return replace(events, items=products, item=number[events.item], guests=guests)


def products_in(catalogue: Items, group_by: str) -> Items:
    """A catalogue of products. Each has its first variant's title, and the values that all variants share."""
    product = products_of(catalogue, group_by)
    variants: defaultdict[str, list[Mapping[str, Value]]] = defaultdict(list)
    for item in sorted(product):
        variants[product[item]].append(catalogue[item])
    found = {item: properties for item, properties in catalogue.items() if item not in product}
    for name, (first, *others) in variants.items():
        shared = {
            key: value
            for key, value in first.items()
            if key == TITLE or (key != group_by and all(other.get(key) == value for other in others))
        }
        found[name] = shared | found.get(name, {})
    return found


def _share_of_products(products: pa.Array, number: Ints, share: Share) -> Share:
    return Share.of(with_products(share.events, products, number))
