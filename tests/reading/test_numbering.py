import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from indicator.reading.numbering import Numbering

texts = st.lists(st.text("17é\0", max_size=3) | st.text(max_size=30) | st.none(), max_size=40)


@given(batches=st.lists(texts, max_size=8))
def test_ids_are_numbered_in_order_of_first_sight_across_batches(batches):
    numbering, seen = Numbering(), {}
    for batch in batches:
        wanted = [seen.setdefault(one or "", len(seen)) for one in batch]
        sliced = pa.array(["before", *batch], pa.large_string())[1:]
        assert numbering.numbers(sliced).tolist() == wanted
    assert numbering.ids.to_pylist() == list(seen)


def test_long_ids_with_one_key_stay_different():
    # The Thue-Morse word and its opposite collide under any polynomial hash of 64 bits.
    twins = ["".join(letters[place.bit_count() % 2] for place in range(1024)) for letters in ("ab", "ba")]
    assert Numbering().numbers(pa.array(twins * 2, pa.large_string())).tolist() == [0, 1, 0, 1]


@given(st.sampled_from(["int8", "int32", "int64", "uint64"]), st.data())
def test_integers_get_the_numbers_and_the_text_of_their_digits(kind, data):
    values = st.none() | st.integers(int(np.iinfo(kind).min), int(np.iinfo(kind).max)) | st.integers(0, 3)
    numbering, seen = Numbering(), {}
    for batch in data.draw(st.lists(st.lists(values, min_size=1), min_size=1, max_size=4)):
        wanted = [seen.setdefault("" if one is None else str(one), len(seen)) for one in batch]
        assert numbering.numbers(pa.array([0, *batch], kind)[1:]).tolist() == wanted
    assert numbering.ids.to_pylist() == list(seen)
