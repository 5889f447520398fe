"""Reads each kind of input. pandas and SciPy are imported only to read their own objects.

numbers        the interface for reading many numeric columns at once
objects        Python objects, typed by their values
numpy          NumPy arrays
arrow          columns of polars, pyarrow and any other library with the Arrow PyCapsule interface
arrow_tables   many columns of a polars or pyarrow table at once
pandas         pandas' own array types
sparse         SciPy's sparse arrays and matrices
columns        dispatches a column to one of those readers
table          `Table`, which reads columns on demand
open           opens any input as a `Table`
single_row     reads one row as Python values, without a `Table`

In each reader, `label` is the name of the column in error messages.
"""
