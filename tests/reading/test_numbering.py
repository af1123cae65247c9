import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indicator.reading.numbering import Numbering

alike = st.text("a\0", max_size=10)


@pytest.mark.parametrize("small", [0, 200, 10**6])
@given(batches=st.lists(st.lists(alike | st.text(max_size=30) | st.none(), max_size=60), max_size=8))
def test_ids_are_numbered_in_order_of_first_sight_across_batches(small, batches):
    numbering, seen = Numbering(small), {}
    for batch in batches:
        wanted = [seen.setdefault(one or "", len(seen)) for one in batch]
        assert numbering.numbers(pa.array(["skipped", *batch], pa.large_string())[1:]).tolist() == wanted
    assert numbering.ids.to_pylist() == list(seen)
