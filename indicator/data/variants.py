"""Variants, such as sizes and colours, and the products that they belong to."""

from collections.abc import Mapping

from indicator.core.vocabulary import Value


def product_named(value: Value | None) -> str | None:
    """The product id in a variant's `group_by` property. A whole number stands for its digits.

    >>> [product_named(value) for value in ("shirt", 1001, 1001.0, None)]
    ['shirt', '1001', '1001', None]
    """
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else None


def products_of(catalogue: Mapping[str, Mapping[str, Value]], group_by: str) -> dict[str, str]:
    """Variant -> product. An item that names no product is its own, and is left out."""
    named = ((item, product_named(properties.get(group_by))) for item, properties in catalogue.items())
    return {item: product for item, product in named if product}
