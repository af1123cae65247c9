"""Compile hot loops, and spread them over the cores.

Callers allocate the arrays that are as big as a log, as NumPy asks for huge pages and numba does not.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, SupportsIndex, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use. The machine code runs without the GIL, and is cached on disk if it can be."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    # numba tries NUMBA_CACHE_DIR, the package's folder and the user's cache, and raises if all are read-only.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def cores() -> int:
    """NUMBA_NUM_THREADS if it is set; otherwise the cores that this process may use, within its CPU quota."""
    allowed = int(numba.config.NUMBA_NUM_THREADS)
    return allowed if "NUMBA_NUM_THREADS" in os.environ else min(allowed, cpu_quota() or allowed)


@cache
def cpu_quota(cgroup: Path = Path("/sys/fs/cgroup")) -> int | None:
    """The cores that a container may keep busy, rounded up, by cgroups version 2 or 1."""
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):  # With no quota, version 2 says "max" and version 1 says -1.
            quota, period = (int(word) for name in names for word in (cgroup / name).read_text().split())
            return math.ceil(quota / period) if quota > 0 else None
    return None


def in_threads[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task], threads: int | None = None
) -> Iterator[Result]:
    """`map` over threads. Unlike numba's own pool, it is safe to enter twice and to fork after."""
    with ThreadPoolExecutor(threads or cores()) as pool:
        yield from pool.map(work, tasks)


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        read, keep_in_cache, as_data = flag(0), flag(3), flag(1)
        call = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(call, [address, read, keep_in_cache, as_data])

    return numba.void(array, numba.intp), emit


prefetch: Callable[[Any, SupportsIndex], None] = intrinsic(_prefetch)
"""In compiled code, `prefetch(array, index)` starts to load that element into the CPU's cache."""
