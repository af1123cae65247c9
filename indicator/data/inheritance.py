"""What a variant takes from its product's own row in the catalogue."""

from collections.abc import Callable, Sequence

from indicator.core.vocabulary import Items
from indicator.data.properties import AVAILABLE, EXPIRES, HIDDEN, Facets, tag
from indicator.data.stock import flags_in, is_on_sale, roles_of
from indicator.data.variants import products_of


def inherited_properties(
    read: Callable[[Sequence[str]], Items], items: Sequence[str], group_by: str | None
) -> Items:
    """The items' properties, with those that only their products have. `read` gives items' own.

    >>> rows = {"shirt": {"brand": "acme", "size": "any"}, "shirt-s": {"parent": "shirt", "size": "s"}}
    >>> inherited_properties(lambda ids: {item: rows[item] for item in ids}, ["shirt-s"], "parent")
    {'shirt-s': {'brand': 'acme', 'size': 's', 'parent': 'shirt'}}
    """
    own = read(items)
    if not group_by or not (products := products_of(own, group_by)):
        return own
    shared = read(list(set(products.values())))
    return own | {variant: shared[product] | own[variant] for variant, product in products.items()}


def inherited(own: Facets, product: Facets | None, group_by: str) -> Facets:
    """A variant has the properties that only its product has, and is on sale only while that is."""
    if product is None:
        return own
    taken = {group_by, *own.numbers, *map(_name_in, own.tags - {HIDDEN})}
    tags = own.tags | {one for one in product.tags - {HIDDEN} if _name_in(one) not in taken}
    if _is_off_sale(product):
        tags |= {HIDDEN}
    numbers = {name: number for name, number in product.numbers.items() if name not in taken}
    numbers.update(own.numbers)
    for name, stricter in (AVAILABLE, max), (EXPIRES, min):
        if name in product.numbers:
            numbers[name] = stricter(product.numbers[name], numbers.get(name, product.numbers[name]))
    return Facets(tags, numbers, own.offered)


def _is_off_sale(product: Facets) -> bool:
    """A count of 0 does not decide it, as a product that is sold through variants has no stock of its own."""
    if tag(AVAILABLE, False) not in product.tags:
        return False
    values: dict[str, object] = {_name_in(one): one.partition("\0")[2] for one in product.tags - {HIDDEN}}
    values.update(product.numbers)
    del values[AVAILABLE]
    roles = roles_of(values)
    flags = flags_in(values, roles)
    others = {name: flag for name, flag in flags.items() if roles[name] != "count"}
    is_counted_out = not all(flags[name] for name in flags.keys() - others.keys())
    return not is_counted_out or is_on_sale(others, roles) is False


def _name_in(one: str) -> str:
    return one.partition("\0")[0]
