"""A model as Solr documents, and as an archive from which `batch` and `export` get it back."""

import base64
import tarfile
from collections.abc import Iterator
from itertools import chain, count, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import vstack

from indicator.core.arrays import chunks
from indicator.model.manifest import Manifest
from indicator.model.model import Model
from indicator.targets.solr import fields
from indicator.targets.store import Store

ENTRIES_PER_BATCH = 200_000
PART_BYTES = 1_500_000


def item_batches(model: Model, shards: int) -> Iterator[dict[str, dict[str, Any]]]:
    """Item -> its fields, for the items that the model offers. Arrow builds the text of the weights."""
    weights, names = model.weights, _terms(model)
    if model.titles:
        weights = vstack((weights, model.titles.weights), format="csr")
        names = chain(names, map(fields.word, model.titles.words.tolist()))
    columns = weights.T.tocsr()
    terms = pa.array((f"{name}|" for name in names), pa.string())
    offered = np.flatnonzero(model.offered)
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
                "indicators": text,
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
    ranker = {
        "network": {name: array.tolist() for name, array in model.network._asdict().items()},
        "best_sellers": [model.items[item] for item in model.best_sellers()],
        "signals": model.signals.shape[1],
        "traits": model.traits.shape[1],
    }
    yield fields.RANKER, orjson.dumps(ranker).decode()
    traits = np.empty(len(model.items), fields.trait_type(model.traits.shape[1]))
    traits["item"], traits["traits"] = np.arange(len(traits)), model.traits
    for place, item in enumerate(model.items):
        yield fields.TRAITS + item, _packed(traits[place : place + 1])
    links = np.empty(len(model.signals), fields.link_type(model.signals.shape[1]))
    links["item"], links["weight"], links["signals"] = (
        model.weights.indices[: len(links)],
        model.weights.data[: len(links)],
        model.signals,
    )
    of_actions = model.weights.indptr[: len(model.manifest.actions) * len(model.items) + 1]
    for term, (start, stop) in zip(_terms(model), pairwise(of_actions.tolist()), strict=False):
        if start < stop:
            yield fields.LINKS + term, _packed(links[start:stop])


def _packed(rows: NDArray[np.void]) -> str:
    return f'{{"base64":"{base64.b64encode(rows.tobytes()).decode()}"}}'


def _terms(model: Model) -> Iterator[str]:
    """The term of each row of W."""
    return (fields.term(block, item) for block in range(model.manifest.blocks) for item in model.items)
