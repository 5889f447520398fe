"""The core's factorization of text and object columns, against a dict."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from hunt_rs import _core
from hunt_rs._data.readers.columns import read_column


def factorize_strings(columns):
    return _core.factorize_strings(list(map(_core.ArrowColumn, columns)))


def make_strings(count):
    """Around every length at which the encoder changes path, and differing only at the end."""
    vocabulary = [None, *(f"word {n}" for n in range(3000))]
    vocabulary += ["a" * n + end for n in range(36) for end in ("", "b", "\0", "é")] * 20
    return [vocabulary[i] for i in np.random.default_rng(0).integers(0, len(vocabulary), count)]


def factorize_with_dict(items):
    codes = {
        item: code for code, item in enumerate(dict.fromkeys(c for c in items if c is not None))
    }
    return [codes.get(item, -1) for item in items], list(codes)


@pytest.mark.parametrize("arrow_type", [pa.string(), pa.large_string(), pa.string_view()])
def test_arrow_chunks_slices_and_nulls(arrow_type):
    items = make_strings(80_000)
    whole = pa.array(items, arrow_type)
    columns = [
        pa.chunked_array([whole[3:40_001], whole[:0], whole[40_001:]]),
        pa.chunked_array([], arrow_type),
        pa.chunked_array([["", None, ""]], arrow_type),
        pl.Series(items)[5:],
    ]
    actual = [(codes.tolist(), values) for codes, values in factorize_strings(columns)]
    assert actual == [
        factorize_with_dict(items[3:]),
        ([], []),
        ([0, -1, 0], [""]),
        factorize_with_dict(items[5:]),
    ]


def test_arrow_rejects_other_types_and_invalid_utf8():
    with pytest.raises(ValueError, match="string columns"):
        factorize_strings([pa.chunked_array([[1, 2]])])
    with pytest.raises(ValueError, match="UTF-8"):
        factorize_strings([pa.chunked_array([pa.array([b"\xff"]).view(pa.string())])])


@pytest.mark.parametrize("dtype", ["U", ">U40", "S"])
def test_numpy_strings_match_python_strings(dtype):
    items = [item for item in make_strings(5000) if item is not None and item.isascii()]
    array = np.array(items, dtype)[::-2]
    expected = array.astype("U").tolist()
    assert read_column(array, "x").to_list() == expected
    masked = np.ma.array(array, mask=np.arange(len(array)) > 1)
    assert read_column(masked, "x").to_list() == expected[:2] + [None] * (len(array) - 2)
    assert read_column(array[:0], "x").to_list() == []


def test_objects_match_by_value_at_any_stride():
    items = np.array([item.upper() for item in make_strings(20_000) if item], dtype=object)[::-2]
    codes, values = _core.factorize_objects(items)
    assert (codes.tolist(), values) == factorize_with_dict(items)


def test_objects_keep_types_apart_and_nans_together():
    items = np.array([True, 1, 1.0, None, float("nan"), 1, float("nan"), True], dtype=object)
    codes, values = _core.factorize_objects(items)
    assert codes.tolist() == [0, 1, 2, 3, 4, 1, 4, 0]
    assert repr(values) == "[True, 1, 1.0, None, nan]"
    with pytest.raises(TypeError):
        _core.factorize_objects(np.array([{}], dtype=object))
