import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from indicator.core.arrays import NOTHING
from indicator.serving.memory.scoring import SHORT_LIST, _keep_best


@given(st.integers(0, 2**32), st.integers(1, 3 * SHORT_LIST), st.sampled_from([3, 10**6]))
def test_the_kept_matches_are_the_first_of_a_full_sort(seed, depth, distinct_sums):
    chance = np.random.default_rng(seed)
    sums = chance.integers(distinct_sums, size=200).astype(np.float64)
    factors = chance.choice(np.array([0, 1e-12, 1, 1, 2], np.float32), 200)
    matched = chance.permutation(200)[: chance.integers(200)].astype(np.uint32)
    score = (sums.astype(np.float32) * factors).tolist()
    wanted = sorted((item for item in matched.tolist() if score[item]), key=lambda item: (-score[item], item))
    best, scores = np.empty(depth, np.int32), np.empty(depth)
    _keep_best(matched, sums, factors, best, scores)
    assert best.tolist() == (wanted + [NOTHING] * depth)[:depth]
    assert not sums[matched].any()
