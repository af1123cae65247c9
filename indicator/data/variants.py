"""Variants, such as sizes and colours, and the products that they belong to."""

from collections.abc import Mapping
from datetime import datetime

from indicator.core.vocabulary import Value
from indicator.data.properties import Facets, as_number, each, tag
from indicator.errors import IndicatorError


def product_named(value: Value | None) -> str | None:
    """The product id in a variant's `group_by` property. A whole number stands for its digits.

    >>> [product_named(value) for value in ("shirt", 1001, 1001.0, None)]
    ['shirt', '1001', '1001', None]
    """
    if isinstance(value, datetime | float | int) and not isinstance(value, bool):
        return str(as_number(value)).removesuffix(".0") if abs(as_number(value)) < 2**53 else None
    return None if value is None else min(map(str, each(value)), default=None) or None


def product_in(facets: Facets, group_by: str) -> str | None:
    """The same, from an item's facets."""
    prefix = tag(group_by, "")
    texts = [one.removeprefix(prefix) for one in facets.tags if one.startswith(prefix)]
    return product_named(texts or facets.numbers.get(group_by))


def products_of(catalogue: Mapping[str, Mapping[str, Value]], group_by: str) -> dict[str, str]:
    """Variant -> product. An item that names no product is its own, and is left out."""
    named = ((item, product_named(properties.get(group_by))) for item, properties in catalogue.items())
    return {item: product for item, product in named if product}


def checked_products(catalogue: Mapping[str, Mapping[str, Value]] | None, group_by: str) -> dict[str, str]:
    if not catalogue:
        raise IndicatorError(f"Grouping by {group_by!r} needs a catalogue. Give one with --items, or items=.")
    if not (products := products_of(catalogue, group_by)):
        known = ", ".join(map(repr, sorted({name for own in catalogue.values() for name in own})))
        raise IndicatorError(f"No item names a product in {group_by!r}. The catalogue has: {known:.500}.")
    return products
