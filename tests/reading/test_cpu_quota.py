import pytest
from log_samples import save

from indicator.core import compiled


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
    ],
)
def test_the_quota_comes_from_the_files_of_cgroups(tmp_path, files, cores):
    for name, text in files.items():
        save(tmp_path / name, text)
    assert compiled.cpu_quota(tmp_path) == cores


def test_threads_follow_the_quota_unless_their_number_is_set(monkeypatch):
    monkeypatch.setattr(compiled.numba.config, "NUMBA_NUM_THREADS", 64)
    monkeypatch.setattr(compiled, "cpu_quota", lambda: 3)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    assert compiled.cores() == 3
    monkeypatch.setenv("NUMBA_NUM_THREADS", "64")
    assert compiled.cores() == 64
