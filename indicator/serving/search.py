"""A user's hits, as parameters for an edismax query on the shop's own collection."""

import re
from collections.abc import Sequence

from indicator.serving.hits import Hit
from indicator.serving.request import SearchBoost

ITEMS_PARAMETER = "indicator.items"


def parameters_of(request: SearchBoost, hits: Sequence[Hit]) -> dict[str, str]:
    """A match's score is multiplied by 1 + strength * sqrt(its hit's score / the best hit's).

    A multiplier of 1 or more reorders the matches, and can neither add nor remove one.

    >>> parameters_of(SearchBoost(field="sku"), [Hit("mug", 8, "indicators"), Hit("a:b", 2, "indicators")])
    ... # doctest: +NORMALIZE_WHITESPACE
    {'boost': 'sum(1,query($indicator.items))',
     'indicator.items': '{!lucene q.op=OR df=sku}"mug"^=1.000000 "a:b"^=0.500000'}
    """
    if not hits:
        return {}
    # Fixed point, because the parser does not read an exponent.
    clauses = (
        f'"{_escaped(hit.item)}"^={request.strength * (hit.score / hits[0].score) ** 0.5:.6f}' for hit in hits
    )
    return {
        "boost": f"sum(1,query(${ITEMS_PARAMETER}))",
        ITEMS_PARAMETER: f"{{!lucene q.op=OR df={request.field}}}{' '.join(clauses)}",
    }


def _escaped(item: str) -> str:
    """Solr expands ${...} in any parameter before it parses, so a backslash before the $ would not do."""
    return re.sub(r'["\\$\x00-\x1f]', lambda found: f"\\u{ord(found[0]):04x}", item)
