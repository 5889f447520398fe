"""Converts any table to the numeric blocks that the core takes, for fitting and for prediction.

column             `Column`: one representation for every input library
readers            open any input as a `Table`, and read its columns on demand
text_patterns      recognizes numbers, dates and nulls that are stored as text
diagnostics        detects tables that would silently give a wrong tree
alignment          pairs the rows of X with y and with other per-row arguments
inference          infers each column's `FeatureSpec`, without encoding it
rank_encoding      encodes the continuous columns that float64 can't represent
encoding           encodes one column as its `FeatureSpec` prescribes
target, weights    encode y, `sample_weight` and `class_weight`
training_table     infers and encodes all features, for a fit
constraints        encodes `cost_matrix` and `monotonic_cst`; `threshold_steps` the third constraint
refit_table        encodes rows for growing part of a fitted tree; `blocks` slices encoded tables
table_encoder      encodes new tables for a fitted tree; `row_encoder` is its one-row fast path
"""
