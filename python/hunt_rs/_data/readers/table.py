"""A table of any library. A column is read only when it is requested."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from hunt_rs._messages import format_column_label

from ..column import Array, Column, is_plain_array
from .columns import read_columns
from .numbers import NumberArrays, NumberReader, select_plain_arrays

if TYPE_CHECKING:
    from .sparse import SparseMatrix

_VALUE_TYPE_BY_KIND = {"f": "float", "i": "integer", "u": "integer", "b": "boolean"}


class Table(NamedTuple):
    row_count: int
    column_count: int
    names: list[str] | None
    #: Returns the column at an index, as its library stores it.
    get_source: Callable[[int], Any]
    #: Reads many numeric columns at once, with less overhead for each than `get_source` has.
    number_reader: NumberReader | None = None
    #: The whole table, if it is one unmasked 2-D array, or `load_values` read it as one.
    matrix: Array | None = None
    #: The index of a pandas table.
    row_labels: Any = None
    #: The rows of the sources that belong to the table. None means all.
    row_indices: Array | None = None
    #: The sources as one matrix, if X is sparse. `row_indices` applies to it.
    sparse: SparseMatrix | None = None
    #: The result of `read_columns` for all columns, once `cache_columns` has read them.
    columns: list[Column] | None = None

    def get_name(self, index: int) -> str:
        return f"x{index}" if self.names is None else self.names[index]

    def read_numbers(self, indices: Sequence[int]) -> NumberArrays:
        if self.number_reader is None:
            return [None] * len(indices)
        arrays, rows = self.number_reader(indices), self.row_indices
        return arrays if rows is None else [None if a is None else a[rows] for a in arrays]

    def read_columns(self, indices: Sequence[int]) -> list[Column]:
        if self.columns is not None:
            return [self.columns[index] for index in indices]
        return self._complete_columns(indices, self.read_numbers(indices))

    def _complete_columns(self, indices: Sequence[int], arrays: NumberArrays) -> list[Column]:
        unread = [index for index, array in zip(indices, arrays, strict=True) if array is None]
        others = iter(self._read_sources(unread) if unread else ())
        return [
            next(others) if array is None else Column(array, _VALUE_TYPE_BY_KIND[array.dtype.kind])
            for array in arrays
        ]

    def _read_sources(self, indices: Sequence[int]) -> list[Column]:
        get_source, get_name = self.get_source, self.get_name
        columns = read_columns([(get_source(i), format_column_label(get_name(i))) for i in indices])
        if self.row_indices is None:
            return columns
        return [column.take_rows(self.row_indices) for column in columns]

    def load_values(self) -> Table:
        """The table with all its values read: into `matrix` if possible, or else into `columns`."""
        if self.sparse is not None or is_plain_array(self.matrix):
            return self
        indices = range(self.column_count)
        arrays = self.read_numbers(indices)
        if isinstance(arrays, list):
            return Table(*self[:-1], self._complete_columns(indices, arrays))
        reader = partial(select_plain_arrays, arrays.__getitem__)
        return self._replace(number_reader=reader, matrix=arrays.T)

    def cache_columns(self) -> Table:
        return Table(*self[:-1], self.read_columns(range(self.column_count)))

    def drop_column(self, dropped: int) -> Table:
        assert self.names is not None

        def read_numbers(indices: Sequence[int]) -> NumberArrays:
            assert self.number_reader is not None
            return self.number_reader([index + (index >= dropped) for index in indices])

        return self._replace(
            column_count=self.column_count - 1,
            names=self.names[:dropped] + self.names[dropped + 1 :],
            get_source=lambda index: self.get_source(index + (index >= dropped)),
            number_reader=self.number_reader and read_numbers,
            matrix=None,
            columns=self.columns and self.columns[:dropped] + self.columns[dropped + 1 :],
        )

    def select_rows(self, row_indices: Array) -> Table:
        """The table with only these of its rows."""
        return self._replace(
            row_count=len(row_indices),
            matrix=None,
            row_indices=row_indices if self.row_indices is None else self.row_indices[row_indices],
            columns=self.columns and [column.take_rows(row_indices) for column in self.columns],
        )
