"""The time and peak memory of reading a synthetic log, each in a new process.

python -m benchmarks.reading [ROWS] [PYTHON...] also measures the indicator that other interpreters have.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from benchmarks.logs import synthetic_log
from benchmarks.timing import duration, gigabytes, row

PROGRAM = """
import sys, time
class NoPandas:  # Arrow imports pandas wherever it is installed, and not every interpreter has it.
    def find_spec(name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoPandas)
started = time.perf_counter()
import indicator
indicator.read_events(sys.argv[1])
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.perf_counter() - started, time.process_time(), 1024 * int(peak))
"""


def write_logs(folder, rows):
    numbers = synthetic_log(rows, items=50_000, per_user=20)
    text = {
        role: pc.binary_join_element_wise(role, numbers[role].cast(pa.string()), "-")
        for role in ("user", "item")
    }
    words = pa.table(text | {"time": numbers["time"].cast(pa.timestamp("s"))})
    for name, table in ("numbers", numbers), ("text", words):
        pyarrow.csv.write_csv(table, folder / f"{name}.csv", pyarrow.csv.WriteOptions(quoting_style="none"))
        pyarrow.parquet.write_table(table, folder / f"{name}.parquet")
    return sorted(folder.iterdir())


def measure(python, path):
    """Seconds, CPU seconds and peak bytes. Another interpreter ignores PYTHONPATH and this folder."""
    flags = [] if python == sys.executable else ["-I"]
    return tuple(map(float, subprocess.check_output([python, *flags, "-c", PROGRAM, path]).split()))


def main(rows=10_000_000, *others):
    pythons = [sys.executable, *others]
    row("File", "Python", "Time", "CPU", "Peak memory")
    with tempfile.TemporaryDirectory() as folder:
        for path in write_logs(Path(folder), int(rows)):
            runs = [(python, measure(python, path)) for _ in range(4) for python in pythons]
            for python in pythons:
                seconds, cpu, peak = map(min, zip(*(run for one, run in runs if one == python), strict=True))
                row(path.name, python, duration(seconds), duration(cpu), gigabytes(peak))


if __name__ == "__main__":
    main(*sys.argv[1:])
