"""The SELECT statement: the table's columns, then one CASE expression for each output column."""

from collections.abc import Iterator, Sequence

from hunt_rs._export.representable import add_export_context
from hunt_rs._messages import format_value
from hunt_rs._model.view import TreeView

from .case import format_case
from .column_names import ColumnNames, check_distinct_features, resolve_column_names
from .dialects import Dialect, get_dialect
from .predicates import format_branch_predicates, format_guards

_OUTPUTS = ("prediction", "leaf", "proba")
# output="proba" repeats the tree for each class.
_MAX_PROBABILITY_COUNT = 10_000_000


def build_query(
    view: TreeView,
    table: str | Sequence[str],
    dialect_name: str | None,
    output: str | Sequence[str],
    column_names: ColumnNames | None,
) -> str:
    dialect = get_dialect(dialect_name)
    source = _format_table(dialect, table)
    outputs = _check_outputs(output)
    if "proba" in outputs:
        _check_probability_count(view, dialect)
    check_distinct_features(view, dialect)
    names = resolve_column_names(view, dialect, outputs, column_names)
    aliases = [dialect.quote_identifier(name) for name in names]

    predicates = format_branch_predicates(view, dialect)
    guards = format_guards(view, dialect)
    leaf_ids = view.leaf_ids.tolist()
    output_columns = (
        column for name in outputs for column in _generate_leaf_literals(view, dialect, name)
    )
    columns = ["t.*"]
    for alias, (literals, is_float) in zip(aliases, output_columns, strict=True):
        case = format_case(view, predicates, dict(zip(leaf_ids, literals, strict=True)), guards)
        columns.append(f"{dialect.cast_to_double(case) if is_float else case} AS {alias}")
    query = "SELECT " + ",\n  ".join(columns) + f"\nFROM {source} AS t"
    if (byte_count := len(query.encode())) > dialect.max_query_bytes:
        raise ValueError(
            f"The query has {byte_count:,} bytes, but {dialect.title} allows "
            f"{dialect.max_query_bytes:,}. Prune the tree, or request fewer outputs."
        )
    return query


def _format_table(dialect: Dialect, table: str | Sequence[str]) -> str:
    parts = [table] if isinstance(table, str) else table
    if not (isinstance(parts, list | tuple) and parts and all(isinstance(p, str) for p in parts)):
        raise TypeError(f"table={format_value(table)} must be a name, or a (schema, name) tuple.")
    return ".".join(map(dialect.quote_identifier, parts))


def _check_outputs(output: str | Sequence[str]) -> Sequence[str]:
    outputs = output if isinstance(output, list | tuple) else [output]
    is_known = all(isinstance(name, str) and name in _OUTPUTS for name in outputs)
    if not (outputs and is_known and len(set(outputs)) == len(outputs)):
        raise ValueError(
            f"output={format_value(output)} is invalid. Use one of {list(_OUTPUTS)}, or a tuple "
            "of them with no repeats."
        )
    return tuple(map(str, outputs))


def _check_probability_count(view: TreeView, dialect: Dialect) -> None:
    class_count, leaf_count = len(view.labels), len(view.leaf_ids)
    remedy = 'Use output="leaf", and join a table of probabilities.'
    if not class_count:
        raise ValueError(
            'output="proba" needs a classification tree, but this is a regression tree. '
            'Use output="prediction".'
        )
    if (column_count := len(view.features) + class_count) > dialect.max_column_count:
        raise ValueError(
            f'output="proba" needs {column_count:,} columns, but {dialect.title} allows '
            f"{dialect.max_column_count:,}. {remedy}"
        )
    if class_count * leaf_count > _MAX_PROBABILITY_COUNT:
        raise ValueError(
            f'output="proba" needs {class_count:,} probabilities for each of {leaf_count:,} '
            f"leaves, but the limit is {_MAX_PROBABILITY_COUNT:,} in total. {remedy}"
        )


def _generate_leaf_literals(
    view: TreeView, dialect: Dialect, output: str
) -> Iterator[tuple[list[str], bool]]:
    """For each column of `output`: a literal for each leaf, and whether its type is float."""
    leaf_ids = view.leaf_ids.tolist()
    predictions = view.predictions[view.leaf_ids].tolist()
    if output == "leaf":
        yield list(map(str, leaf_ids)), False
    elif output == "proba":
        for probabilities in view.compute_values(leaf_ids).T:
            yield list(map(dialect.format_float, probabilities.tolist())), True
    elif not view.labels:
        yield list(map(dialect.format_float, predictions)), True
    else:
        target = view.schema.target
        with add_export_context(dialect.title, "the class labels"):
            labels = [dialect.format_label(label, target) for label in view.labels]
        yield [labels[int(index)] for index in predictions], target.value_type == "float"
