"""Any object with the Arrow PyCapsule interface gives the same tree as a frame."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

import hunt_rs
from hunt_rs._training import encode_training_input

pytestmark = pytest.mark.filterwarnings("error")

TABLE = pa.table(
    {
        "float": [1.5, None, 3.5, 4.5, 0.5, 6.5],
        "integer": [3, 1, None, 2**60, 5, 9],
        "text": ["red", "blue", None, "red", "green", "blue"],
        "boolean": [True, False, True, None, False, False],
        "decimal": [Decimal("0.10"), Decimal("-2.25"), None, Decimal(7), Decimal(8), Decimal(9)],
        "date": [date(1969, 12, 31), None, *(date(2024, 1, day) for day in (1, 5, 9, 20))],
        "datetime": [None, *(datetime(2024, 1, 1, hour) for hour in range(5))],
        "y": list("abcdef"),
    }
)


class StreamExporter:
    """Has no method other than the protocol's."""

    def __init__(self, source):
        self.source = source

    def __arrow_c_stream__(self, requested_schema=None):
        return self.source.__arrow_c_stream__()


class ArrayExporter:
    def __init__(self, table):
        self.batch = table.to_batches()[0]

    def __arrow_c_array__(self, requested_schema=None):
        return self.batch.__arrow_c_array__()


EXPORTERS = {
    "duckdb": duckdb.from_arrow,
    "reader": lambda table: table.to_reader(max_chunksize=4),
    "generator": lambda table: pa.RecordBatchReader.from_batches(
        table.schema, iter(table.to_batches(1))
    ),
    "stream": StreamExporter,
    "array": ArrayExporter,
}


def fit_column(values, y, **options):
    return hunt_rs.fit({"x": values}, y, **options)


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("name", TABLE.column_names[:-1])
def test_every_exporter_gives_the_tree_of_python_values(exporter, name):
    table, export = TABLE.select([name, "y"]), EXPORTERS[exporter]
    expected = hunt_rs.fit(table.to_pydict(), "y")
    assert hunt_rs.fit(export(table), "y").to_text() == expected.to_text()
    assert expected.apply(export(TABLE)).tolist() == expected.apply(TABLE.to_pydict()).tolist()


def test_the_target_may_be_a_stream():
    for y in StreamExporter(TABLE["y"]), duckdb.from_arrow(TABLE.select(["y"])):
        assert fit_column(TABLE["float"], y).predict({"x": TABLE["float"]}).tolist() == [*"abcdef"]


def test_a_query_that_calls_python_does_not_deadlock():
    frame = pd.DataFrame({"x": np.arange(300_000) % 7, "y": ["a", "b"] * 150_000}, dtype=object)
    assert hunt_rs.fit(duckdb.from_df(frame), "y", max_depth=1).root.n_samples == len(frame)


@pytest.mark.parametrize("make_table", [pa.table, pl.DataFrame])
def test_floats_are_not_copied(make_table):
    table = make_table({"x": np.arange(100.0)})[10:]
    for X in table, StreamExporter(table):
        [block] = encode_training_input(X, np.arange(90) % 2, {}).table.blocks
        assert np.shares_memory(block, table["x"].to_numpy())
        assert not block.flags.writeable


@pytest.mark.parametrize(
    ("arrow_type", "values"),
    [
        *((make(5, 2), [Decimal("-0.25"), Decimal("0.10"), Decimal("3.00")]) for make in
          (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)),
        (pa.decimal128(3, -2), [Decimal(100), Decimal(300), Decimal(900)]),
        (pa.float16(), [-0.5, 1.0, 2.0]),
        (pa.uint8(), [1, 2, 255]),
        (pa.date64(), [date(1969, 12, 1), date(2024, 1, 1), date(2024, 1, 9)]),
        (pa.duration("s"), [timedelta(-1), timedelta(2), timedelta(4)]),
        (pa.bool_(), [False, True, True]),
    ],
)  # fmt: skip
def test_sliced_chunks_with_nulls_match_python_values(arrow_type, values):
    values = [values[2], *values, None]
    array = pa.array(values, arrow_type)
    column, y = pa.chunked_array([array[1:3], array[:0], array[3:]]), [0, 1, 2, 3]
    tree, expected = fit_column(column, y), fit_column(values[1:], y)
    assert tree.root.threshold == expected.root.threshold
    assert tree.predict({"x": column}).tolist() == expected.predict({"x": values[1:]}).tolist()


def test_chunks_may_have_different_dictionaries():
    names = [f"v{number:03}" for number in range(180)] * 2
    indices = pa.array(range(100), pa.int8())
    chunks = [pa.DictionaryArray.from_arrays(indices, names[i : i + 100]) for i in (0, 80, 80)]
    column = pa.chunked_array(chunks)
    y = [int(name[1:]) % 3 for name in column.to_pylist()]
    assert fit_column(column, y).to_text() == fit_column(column.to_pylist(), y).to_text()


@pytest.mark.parametrize("values", [["a", None, "b", "a"], [10, None, 20, 10]])
@pytest.mark.parametrize("is_ordered", [False, True])
def test_a_dictionary_may_contain_nulls_and_duplicates(values, is_ordered):
    column = pa.DictionaryArray.from_arrays([0, 1, 2, 3, None], values, ordered=is_ordered)
    tree = fit_column(column, [0, 1, 2, 0, 1])
    assert tree._schema.features[0].levels == (values[0], values[2])
    assert tree.predict({"x": [*values, None]}).tolist() == [0, 1, 2, 0, 1]


@pytest.mark.parametrize(
    ("second", "kind", "levels"),
    [
        (["low", "mid", "high"], "ordinal", ("low", "mid", "high")),
        (["high", "low"], "nominal", ("high", "low")),
    ],
)
def test_ordered_dictionaries_must_agree_on_the_order(second, kind, levels):
    chunks = [
        pa.DictionaryArray.from_arrays([0, 1], d, ordered=True) for d in (["low", "high"], second)
    ]
    feature = fit_column(pa.chunked_array(chunks), [0, 1, 0, 1])._schema.features[0]
    assert (feature.kind, feature.levels) == (kind, levels)


def test_a_dictionary_index_out_of_range_is_an_error():
    column = pa.DictionaryArray.from_arrays([0, 2], ["a", "b"], safe=False)
    with pytest.raises(ValueError, match="out of range"):
        fit_column(column, [0, 1])


def test_an_unsupported_type_names_its_column():
    table = pa.table({"x": [1, 2], "tags": [[1], [2]]})
    with pytest.raises(TypeError, match=r"'tags' has the Arrow type List"):
        hunt_rs.fit(StreamExporter(table), [0, 1])
    assert fit_column([1, 2], [0, 1]).predict(StreamExporter(table)).tolist() == [0, 1]


def test_an_error_in_a_stream_is_reported():
    def generate_batches():
        yield from TABLE.to_batches()
        raise OSError("connection lost")

    with pytest.raises(ValueError, match="connection lost"):
        hunt_rs.fit(pa.RecordBatchReader.from_batches(TABLE.schema, generate_batches()), "y")


def test_a_lazy_table_gets_the_call_that_collects_it():
    import dask.dataframe as dd

    lazy_tables = {
        "collect": pl.from_arrow(TABLE).lazy(),
        "to_table": pyarrow.dataset.dataset(TABLE),
        "compute": dd.from_pandas(pd.DataFrame({"x": [1, 2], "y": [0, 1]})),
    }
    for method, X in lazy_tables.items():
        with pytest.raises(TypeError, match=rf"X\.{method}\(\)"):
            hunt_rs.fit(X, "y")
