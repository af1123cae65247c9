"""What a variant takes from its product's own row in the catalogue."""

from indicator.data.properties import AVAILABLE, EXPIRES, HIDDEN, Facets, tag


def inherited(own: Facets, product: Facets | None, group_by: str) -> Facets:
    """A variant has the properties that only its product has, and is on sale only while that is."""
    if product is None:
        return own
    taken = {group_by, *own.numbers, *map(_name_in, own.tags - {HIDDEN})}
    tags = own.tags | {one for one in product.tags - {HIDDEN} if _name_in(one) not in taken}
    if tag(AVAILABLE, False) in product.tags:
        tags |= {HIDDEN}
    numbers = {name: number for name, number in product.numbers.items() if name not in taken}
    numbers.update(own.numbers)
    for name, stricter in (AVAILABLE, max), (EXPIRES, min):
        if name in product.numbers:
            numbers[name] = stricter(product.numbers[name], numbers.get(name, product.numbers[name]))
    return Facets(tags, numbers, own.offered)


def _name_in(one: str) -> str:
    return one.partition("\0")[0]
