"""How terms, tags and rules are spelled in the items collection."""

import math
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from indicator.serving.rules import Condition
from indicator.targets.solr.http import to_hex

MANIFEST = "manifest"
"""The id of the document that describes the generation. It lies on the first shard."""
IN_MODEL = "in_model:true"
BEST_SELLER = "best"
"""A term that only the ranker's best-sellers have."""
RANKER = "ranker"
MODEL_PART, ROUTE, LINKS, TRAITS = "model/", "route/", "links/", "traits/"
MODEL_KEYS = (RANKER, MODEL_PART, ROUTE, LINKS, TRAITS)
"""The key prefixes of the model in a generation's store."""
LINK_TYPE = np.dtype([("item", "<i4"), ("weight", "<i4")])
"""One entry of a term's row of W. `item` is a place in the model."""


class Pages(NamedTuple):
    """Documents that each hold several of the ranker's rows, so that a client's cache fills sooner."""

    prefix: str
    size: int

    def holding(self, key: str) -> str:
        return f"{self.prefix}{zlib.crc32(key.encode()) % self.size}"


def term(block: int, item: str) -> str:
    return f"{block}_{to_hex(item)}"


def word(hashed: int) -> str:
    return f"w{hashed:x}"


def trait_type(traits: int) -> np.dtype[np.void]:
    return np.dtype([("item", "<i4"), ("traits", "<i2", (traits,))])


def number_field(name: str) -> str:
    return f"number_{to_hex(name)}"


def shard(number: int) -> str:
    return f"shard{number + 1}"


def any_of(items: Iterable[str], field: str = "id", *, cached: bool = True) -> str:
    return f"{{!terms f={field}{'' if cached else ' cache=false'}}}" + ",".join(map(to_hex, items))


def clause(condition: Condition) -> str:
    """A Lucene clause that matches where the condition holds."""
    if not condition.ranges:
        return f"tags:({' '.join(map(to_hex, condition.tags)) or 'none'})"
    ranges = (f"[{_bound(low)} TO {_bound(high)}]" for low, high in condition.ranges)
    return f"{number_field(condition.name)}:({' '.join(ranges)})"


def _bound(number: float) -> str:
    return "*" if math.isinf(number) else repr(number)
