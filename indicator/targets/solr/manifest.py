"""The document that describes a generation, and how a migration marks one of format 1.

A running client of format 1 asks nothing but whether each hit names the generation that it knows.
So a migrated generation's documents all get another name, and its manifest a later format.
"""

import orjson

from indicator.data.properties import HIDDEN
from indicator.errors import DamagedError
from indicator.model.manifest import FORMAT, Generation
from indicator.targets.solr import fields
from indicator.targets.solr.http import Fields, Solr, to_hex

MIGRATED = "migrated"


def label(generation: Generation) -> str:
    """What this release writes into each document of a generation. It starts with the name."""
    return generation.name + "+" if generation.manifest.format == 1 else generation.name


def document(generation: Generation) -> Fields:
    text = generation.model_dump_json()
    if generation.manifest.format == 1:
        text = orjson.dumps({"model": {"format": FORMAT}, MIGRATED: text}).decode()
    return {
        "id": fields.MANIFEST,
        "generation": label(generation),
        "shard": fields.shard(0),
        "tags": [to_hex(HIDDEN)],
        "json": text,
    }


def read_generation(solr: Solr, collection: str) -> Generation | None:
    """The generation in a collection or behind an alias, unless it is incomplete."""
    parameters = {"q": f"id:{fields.MANIFEST}", "fl": "json", "shards": fields.shard(0)}
    documents = solr.read(f"{collection}/select", parameters)["response"]["docs"]
    return generation_in(documents[0], collection) if documents else None


def generation_in(found: Fields, collection: str) -> Generation:
    try:
        text = found["json"]
        return Generation.parse(orjson.loads(text).get(MIGRATED, text))
    except ValueError, LookupError:
        raise DamagedError(f"The manifest in {collection!r} is damaged. Roll back, or train again.") from None
