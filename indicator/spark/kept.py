"""One value for each partition, kept on the executors for many passes.

Spark's own cache copies a value through the JVM and a socket on every pass, which costs more than most
passes do. So each is also kept in a file of the executor's scratch folder, which a task maps into memory.
Spark sends a task to that executor when it can. If one ever runs elsewhere, the pass is done again from
Spark's cache, as are all later ones.
"""

import gc
import mmap
import os
import pickle
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, cast
from uuid import uuid4

import cloudpickle
from pyspark import RDD, Broadcast, StorageLevel

PART_BYTES = 1_000_000
ALIGNMENT = 64


class _Step(NamedTuple):
    name: str
    functions: Broadcast[bytes]
    """Pickled apart, so that a task which finds a later step's file never loads them."""


class _Source:
    """What a `Kept` shares with those derived from it."""

    def __init__(self, parts: RDD[bytes]) -> None:
        self.name = uuid4().hex
        # The files would go round Spark's encryption of its own.
        self.has_files = parts.context.getConf().get("spark.io.encryption.enabled", "false").lower() != "true"
        self.is_near = self.has_files
        self.parts = parts.persist(StorageLevel.DISK_ONLY)
        self.paths = self.parts.mapPartitionsWithIndex(partial(_to_file, self.name)).cache()


class Kept[Value]:
    def __init__(self, parts: RDD[bytes]) -> None:
        """Each partition holds the `parts_of` its value."""
        self.context, self.partitions = parts.context, parts.getNumPartitions()
        self._source = _Source(parts)
        self._steps: tuple[_Step, ...] = ()

    def then[Result](
        self,
        step: Callable[[Value, int], Result],
        is_dear: Callable[[Value, Result], bool] = lambda *_: False,
    ) -> Kept[Result]:
        """The results of `step` on each value and its number. Those that are dear to make are kept too."""
        derived = copy(self)
        functions = self.context.broadcast(cloudpickle.dumps((step, is_dear)))
        derived._steps = (*self._steps, _Step(uuid4().hex, functions))
        return cast("Kept[Result]", derived)

    def run[Result](self, job: Callable[[RDD[Value | None]], Result | None]) -> Result:
        """None stands for a value that a task could not reach. A job that meets one must return None."""
        source = self._source
        if source.is_near:
            result = job(source.paths.mapPartitionsWithIndex(partial(_from_file, self._steps)))
            if result is not None:
                return result
            source.is_near = False
        read = partial(_from_parts, source.name if source.has_files else None, self._steps)
        return cast(Result, job(source.parts.mapPartitionsWithIndex(read)))

    def collect[Result](
        self, take: Callable[[Value], Result], numbers: Sequence[int] | None = None
    ) -> list[Result]:
        """In the order of the partitions: all, or these."""

        def taken(values: Iterable[Value | None]) -> list[Result]:
            return [take(value) for value in values if value is not None]

        def job(values: RDD[Value | None]) -> list[Result] | None:
            results = self.context.runJob(values, taken, numbers)
            return results if len(results) == len(numbers or range(self.partitions)) else None

        return self.run(job)

    def reduce[Result](
        self, take: Callable[[Value], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        def both(first: Result | None, second: Result | None) -> Result | None:
            return None if first is None or second is None else combine(first, second)

        # Each level of the tree is a stage, and brings together about sixteen results.
        depth = (self.partitions - 1).bit_length() // 4 or 1
        return self.run(
            lambda values: values.map(lambda one: None if one is None else take(one)).treeReduce(both, depth)
        )


def parts_of(value: object) -> Iterator[bytes]:
    """The JVM copies a row several times over, so whole values would overflow an executor's default heap."""
    packed = pickle.dumps(value)
    return (packed[start : start + PART_BYTES] for start in range(0, len(packed), PART_BYTES))


def _to_file(name: str, number: int, parts: Iterable[bytes]) -> list[str]:
    path = _folder(name) / str(number)
    _save(path, pickle.loads(b"".join(parts)))
    return [str(path)]


def _from_file(steps: Sequence[_Step], number: int, paths: Iterable[str]) -> list[Any]:
    (path,) = map(Path, paths)
    return [_value(steps, number, path.parent, partial(_load, path))]


def _from_parts(name: str | None, steps: Sequence[_Step], number: int, parts: Iterable[bytes]) -> list[Any]:
    packed = b"".join(parts)
    return [_value(steps, number, None if name is None else _folder(name), partial(pickle.loads, packed))]


def _value(steps: Sequence[_Step], number: int, folder: Path | None, first: Callable[[], Any]) -> Any:
    """The last step's result, from the latest one that has a file. None if there is nothing to start from."""
    _exempt_libraries_from_collection()
    if not steps:
        return first()
    path = None if folder is None else folder / f"{number}-{steps[-1].name}"
    if path and (result := _load(path)) is not None:
        return result
    if (value := _value(steps[:-1], number, folder, first)) is None:
        return None
    step, is_dear = pickle.loads(steps[-1].functions.value)
    result = step(value, number)
    if path and is_dear(value, result):
        _save(path, result)
    return result


@cache
def _exempt_libraries_from_collection() -> None:
    """PySpark collects garbage after each task, and searching numba's objects outlasts most tasks."""
    gc.freeze()


def _folder(name: str) -> Path:
    """Spark removes its scratch folder when the executor ends. Until then, the latest log's files stay."""
    home = Path(os.environ["SPARK_LOCAL_DIRS"].split(",")[0]) / "indicator"
    for earlier in home.glob("*"):
        if earlier.name != name:
            shutil.rmtree(earlier, ignore_errors=True)
    (home / name).mkdir(parents=True, exist_ok=True)
    return home / name


def _save(path: Path, value: object) -> None:
    """The arrays' bytes, then a pickle of the rest, then where that begins."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    draft = path.with_name(uuid4().hex)
    # With no file, such as on a full disk, the value is made again when it is needed.
    with suppress(OSError):
        with draft.open("wb") as file:
            bounds = []
            for buffer in buffers:
                file.write(bytes(-file.tell() % ALIGNMENT))
                bounds.append((file.tell(), file.tell() + buffer.raw().nbytes))
                file.write(buffer.raw())
            start = file.tell()
            file.write(pickle.dumps((bounds, rest)) + start.to_bytes(8))
        draft.replace(path)
    draft.unlink(missing_ok=True)


def _load(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    except OSError:
        return None
    bounds, rest = pickle.loads(mapped[int.from_bytes(mapped[-8:]) : -8])
    return pickle.loads(rest, buffers=[mapped[start:stop] for start, stop in bounds])
