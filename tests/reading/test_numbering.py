import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from indicator.reading.numbering import Numbering

texts = st.lists(st.text("17a\0", min_size=1, max_size=3) | st.none(), max_size=40)
whole_numbers = st.lists(st.integers(0, 20), min_size=1, max_size=40)


@given(batches=st.lists(texts | whole_numbers, max_size=8), least_rows=st.integers(1, 100))
def test_ids_are_numbered_in_order_of_first_sight_across_batches(batches, least_rows):
    numbering, seen, wanted = Numbering(bytearray(), least_rows), {}, []
    for batch in batches:
        wanted += [seen.setdefault("" if one is None else str(one), len(seen)) for one in batch]
        numbering.add(
            pa.array(batch, pa.int64() if batch and isinstance(batch[0], int) else pa.large_string())
        )
    assert numbering.finish().to_pylist() == list(seen)
    assert np.frombuffer(numbering.numbers, np.int32).tolist() == wanted
