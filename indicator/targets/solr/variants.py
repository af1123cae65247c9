"""The items collection of a model that was trained with `group_by`.

Each variant's document has its product's id in `product`, and a copy of the product's column, so that
rules apply to variants and a search collapses them. The product's own document holds the original.
It has no `product`, which keeps it out of every list, unless it has no variants.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from itertools import batched, chain
from typing import Any

from indicator.data.inheritance import inherited
from indicator.data.properties import Facets
from indicator.data.variants import product_in
from indicator.targets.solr.http import Fields, to_hex

COPIED = ("shard", "indicators", "popular", "trending")
DOCUMENTS_PER_BATCH = 2_000


def with_variants(
    batches: Iterable[Mapping[str, Fields]], facets: Mapping[str, Facets], group_by: str
) -> Iterator[dict[str, Fields]]:
    """The model's products and the catalogue's items -> their fields, but for their facets."""
    named = {item: product_in(own, group_by) for item, own in facets.items() if own.offered}
    variants = defaultdict(list)
    for item, product in named.items():
        if product:
            variants[product].append(item)

    def documents() -> Iterator[tuple[str, Fields]]:
        written = set()
        for product, own in chain.from_iterable(batch.items() for batch in batches):
            if not named.get(product):
                named.pop(product, None)
                yield product, own | _product_field(product, None, variants)
            for variant in variants.get(product, ()):
                del named[variant]
                yield variant, (own if variant == product else _copied(own)) | {"product": to_hex(product)}
            written.add(product)
        yield from ((product, {}) for product in variants.keys() - written - named.keys())
        yield from ((item, _product_field(item, product, variants)) for item, product in named.items())

    return map(dict, batched(documents(), DOCUMENTS_PER_BATCH))


def with_inherited(facets: Mapping[str, Facets], group_by: str) -> dict[str, Facets]:
    """`facets` includes the products that its items name."""
    return {
        item: inherited(own, facets.get(product_in(own, group_by) or ""), group_by)
        for item, own in facets.items()
    }


def regrouped(
    named: Mapping[str, str | None], present: Mapping[str, Fields], fetch: Callable[[list[str], str], Any]
) -> dict[str, Fields]:
    """The new fields of the items whose product has changed since their documents were written.

    `named` has each item's `group_by` value, and includes the products that those values name.
    """
    products = set(named.values())
    products.update(item for item in named if "product" not in present.get(to_hex(item), {"product": None}))
    changes = {}
    for item, product in named.items():
        wanted, found = _product_field(item, product, products), present.get(to_hex(item))
        if found is None or found.get("product") != wanted.get("product"):
            changes[item] = {"product": None} | wanted
    sources = list({named[item] or item for item in changes})
    originals = fetch(sources, f"id,{','.join(COPIED)}") if sources else {}
    return {
        item: _copied(originals.get(to_hex(named[item] or item), {})) | own for item, own in changes.items()
    }


def _product_field(item: str, product: str | None, with_variants: Container[str | None]) -> Fields:
    if product is None and item in with_variants:
        return {}
    return {"product": to_hex(product or item)}


def _copied(document: Fields) -> Fields:
    return {name: document[name] for name in COPIED if name in document}
