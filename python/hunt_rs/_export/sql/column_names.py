"""The names of a query's output columns.

Several engines accept a duplicate name, and then resolve it to the table's own column.
"""

from collections.abc import Mapping, Sequence

from hunt_rs._messages import format_value
from hunt_rs._model.view import TreeView

from .dialects import Dialect

type ColumnNames = Mapping[str, str | Sequence[str]]


def check_distinct_features(view: TreeView, dialect: Dialect) -> None:
    names_by_key: dict[str, str] = {}
    for index in view.used_features:
        name = view.features[index].name
        other = names_by_key.setdefault(dialect.fold_identifier(name), name)
        if other != name:
            raise ValueError(
                f"{dialect.title} can't distinguish column {other!r} from {name!r}. "
                "Rename one and refit."
            )


def resolve_column_names(
    view: TreeView, dialect: Dialect, outputs: Sequence[str], column_names: ColumnNames | None
) -> list[str]:
    """One name for each output column, in order. A generated name gains `_` until it is unique."""
    requested = _check_column_names(column_names, outputs, len(view.labels))
    used_keys = {dialect.fold_identifier(feature.name) for feature in view.features}
    explicit_names = {}
    for output, value in requested.items():
        if output == "proba" and isinstance(value, str):
            continue
        explicit_names[output] = [value] if isinstance(value, str) else list(value)
        for name in explicit_names[output]:
            if dialect.fold_identifier(name) in used_keys:
                raise ValueError(
                    f"column_names[{output!r}] has the name {name!r}, which duplicates a feature "
                    "or another output. Use a unique name."
                )
            used_keys.add(dialect.fold_identifier(name))
    # An explicit name may be the target's, since a table to be scored often lacks that column.
    used_keys.add(dialect.fold_identifier(view.schema.target.name))

    def allocate_name(name: str) -> str:
        name = dialect.sanitize_identifier(name)
        while dialect.fold_identifier(name) in used_keys:
            name += "_"
        used_keys.add(dialect.fold_identifier(name))
        return name

    names = []
    for output in outputs:
        if output in explicit_names:
            names += explicit_names[output]
        elif output == "proba":
            prefix = requested.get(output, output)
            names += [allocate_name(f"{prefix}_{label}") for label in view.labels]
        else:
            names.append(allocate_name(output))
    return names


def _check_column_names(
    column_names: ColumnNames | None, outputs: Sequence[str], class_count: int
) -> ColumnNames:
    if column_names is None:
        return {}
    if not isinstance(column_names, Mapping):
        raise TypeError(
            f"column_names={format_value(column_names)} must be a dict from an output to its "
            'name, such as {"prediction": "score"}.'
        )
    for output, value in column_names.items():
        if output not in outputs:
            raise ValueError(
                f"column_names has the key {output!r}, which is not in output={tuple(outputs)}. "
                "Add it to output, or remove the key."
            )
        if isinstance(value, str):
            continue
        subject = f"column_names[{output!r}]={format_value(value)}"
        if output != "proba":
            raise TypeError(f"{subject} must be a string.")
        if not isinstance(value, list | tuple) or not all(isinstance(name, str) for name in value):
            raise TypeError(f"{subject} must be a prefix, or a list of one name for each class.")
        if len(value) != class_count:
            raise ValueError(f"{subject} must have one name for each of the {class_count} classes.")
    return column_names
