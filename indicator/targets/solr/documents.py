"""A model as Solr documents, and as an archive from which `batch` and `export` get it back."""

import base64
import tarfile
from collections.abc import Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import vstack

from indicator.core.arrays import Ints, chunks
from indicator.model.manifest import Manifest
from indicator.model.model import Model
from indicator.targets.solr import fields
from indicator.targets.store import Store

ENTRIES_PER_BATCH = 200_000
PART_BYTES = 1_500_000
ITEMS_PER_PAGE, TERMS_PER_PAGE = 8, 4


def item_batches(model: Model, shards: int) -> Iterator[dict[str, dict[str, Any]]]:
    """Item -> its fields, for the items that the model offers. Arrow builds the text of the weights."""
    weights, names = model.weights, _terms(model)
    if model.titles:
        weights = vstack((weights, model.titles.weights), format="csr")
        names = chain(names, map(fields.word, model.titles.words.tolist()))
    columns = weights.T.tocsr()
    terms = pa.array((f"{name}|" for name in names), pa.string())
    offered = np.flatnonzero(model.offered)
    marks = dict.fromkeys(model.best_sellers().tolist() if model.network else (), f" {fields.BEST_SELLER}|1")
    for chunk in chunks(np.diff(columns.indptr)[offered] + 20, ENTRIES_PER_BATCH):
        rows = offered[chunk]
        block = columns[rows]
        tokens = pc.binary_join_element_wise(
            terms.take(block.indices), pa.array(block.data).cast("string"), ""
        )
        texts = pc.binary_join(pa.ListArray.from_arrays(block.indptr.astype(np.int32), tokens), " ")
        yield {
            model.items[row]: {
                "shard": fields.shard(model.cluster[row] if model.manifest.clusters > 1 else row % shards),
                "in_model": "true",
                "indicators": text + marks.get(row, ""),
                "popular": float(model.popular[row]),
                "trending": float(model.trending[row]),
            }
            for row, text in zip(rows.tolist(), texts.to_pylist(), strict=True)
        }


def data_rows(model: Model) -> Iterator[tuple[str, str]]:
    """The routes by term, the ranker, and the archive in parts, for the generation's store."""
    for term, squares in zip(_terms(model), model.routes, strict=False):
        if squares.any():
            yield fields.ROUTE + term, orjson.dumps({"squares": squares.tolist()}).decode()
    yield from _ranker_rows(model)
    with TemporaryDirectory() as folder, TemporaryFile() as archive:
        model.save(Path(folder))
        with tarfile.open(fileobj=archive, mode="w") as packed:
            packed.add(folder, arcname=".")
        archive.seek(0)
        for number, part in enumerate(iter(lambda: archive.read(PART_BYTES), b"")):
            text = base64.b64encode(pa.compress(part, "zstd")).decode()
            yield f"{fields.MODEL_PART}{number}", f'{{"size":{len(part)},"zstd":"{text}"}}'


def read_archive(data: Store, manifest: Manifest) -> Model:
    with TemporaryDirectory() as folder, TemporaryFile() as archive:
        for number in count():
            key = f"{fields.MODEL_PART}{number}"
            if not (part := data.get([key]).get(key)):
                break
            archive.write(pa.decompress(base64.b64decode(part["zstd"]), part["size"], "zstd"))
        archive.seek(0)
        with tarfile.open(fileobj=archive) as packed:
            packed.extractall(folder, filter="data")
        return Model.load(Path(folder), manifest, mapped=False)


def _ranker_rows(model: Model) -> Iterator[tuple[str, str]]:
    if model.network is None:
        return
    size, weights = len(model.items), model.weights
    terms = list(islice(_terms(model), len(model.manifest.actions) * size))
    pages = {fields.LINKS: len(terms) // TERMS_PER_PAGE + 1, fields.TRAITS: size // ITEMS_PER_PAGE + 1}
    ranker = {
        "network": {name: array.tolist() for name, array in model.network._asdict().items()},
        "best_sellers": [model.items[item] for item in model.best_sellers()],
        "traits": model.traits.shape[1],
        "pages": pages,
    }
    yield fields.RANKER, orjson.dumps(ranker).decode()
    traits = np.empty(size, fields.trait_type(model.traits.shape[1]))
    traits["item"], traits["traits"] = np.arange(size), model.traits
    yield from _pages(
        fields.Pages(fields.TRAITS, pages[fields.TRAITS]), model.items, np.arange(size + 1), traits
    )
    links = np.empty(weights.indptr[len(terms)], fields.LINK_TYPE)
    links["item"], links["weight"] = weights.indices[: len(links)], weights.data[: len(links)]
    yield from _pages(fields.Pages(fields.LINKS, pages[fields.LINKS]), terms, weights.indptr, links)


def _pages(
    pages: fields.Pages, keys: Sequence[str], offsets: Ints, entries: NDArray[np.void]
) -> Iterator[tuple[str, str]]:
    """Empty pages are written too, so that a client can tell one from a page that Solr has not loaded."""
    members: dict[str, list[int]] = {f"{pages.prefix}{number}": [] for number in range(pages.size)}
    for row, key in enumerate(keys):
        if offsets[row] < offsets[row + 1]:
            members[pages.holding(key)].append(row)
    for name, rows in members.items():
        packed = {keys[row]: entries[offsets[row] : offsets[row + 1]].tobytes() for row in rows}
        texts = {key: base64.b64encode(row).decode() for key, row in packed.items()}
        yield name, orjson.dumps({"rows": texts}).decode()


def _terms(model: Model) -> Iterator[str]:
    """The term of each row of W."""
    return (fields.term(block, item) for block in range(model.manifest.blocks) for item in model.items)
