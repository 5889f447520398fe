"""Each branch of a tree as a SQL predicate on a table with the alias `t`."""

import math

from hunt_rs._export.representable import add_export_context
from hunt_rs._model.view import Region, TreeView
from hunt_rs._schema import NUMBER_TYPES, FeatureSpec

from .dialects import Dialect


def format_branch_predicates(view: TreeView, dialect: Dialect) -> list[str]:
    """By node id, a predicate that is true for the branch's values, and else false or NULL."""
    formatters = {
        index: _FeatureFormatter(dialect, view.features[index]) for index in view.used_features
    }
    predicates = [""] * view.node_count
    for node_id, split in enumerate(view.splits):
        if split is not None:
            formatter, children = formatters[split.feature], view.get_children(node_id)
            with add_export_context(dialect.title, f"column {formatter.feature.name!r}"):
                predicates[children.start : children.stop] = map(
                    formatter.format_predicate, view.list_branch_regions(node_id)
                )
    return predicates


def format_guards(view: TreeView, dialect: Dialect) -> list[str]:
    """The CASE arms that intercept values which the predicates would compare incorrectly."""
    guards = []
    for index in view.used_features:
        feature = view.features[index]
        column = _format_column(dialect, feature)
        if feature.value_type in NUMBER_TYPES:
            guards.append(dialect.format_number_guard(column, feature))
        elif feature.value_type == "text":
            guards.append(dialect.format_text_guard(column))
    return [guard for guard in guards if guard]


def _format_column(dialect: Dialect, feature: FeatureSpec) -> str:
    # SQLite reads an unknown, unqualified "name" as a string.
    return "t." + dialect.quote_identifier(feature.name)


class _FeatureFormatter:
    def __init__(self, dialect: Dialect, feature: FeatureSpec) -> None:
        self.dialect, self.feature = dialect, feature
        self.column = _format_column(dialect, feature)
        self.nullable = dialect.format_nullable(self.column, feature)
        is_number = feature.value_type in ("integer", "float", "decimal")
        self.may_be_nan = is_number and dialect.nan_order != "absent"

    def format_predicate(self, region: Region) -> str:
        comparison, matches_nan = self._format_comparison(region)
        if not region.missing:
            if self.may_be_nan and matches_nan:
                is_number = self.dialect.format_nan_check(self.column, self.feature, negated=True)
                return f"{comparison} AND {is_number}"
            return comparison or "FALSE"
        terms = [comparison] if comparison else []
        terms.append(f"{self.nullable} IS NULL")
        if self.may_be_nan and not matches_nan:
            terms.append(self.dialect.format_nan_check(self.column, self.feature, negated=False))
        return f"({' OR '.join(terms)})"

    def _format_comparison(self, region: Region) -> tuple[str, bool]:
        """The predicate on present values ("" if none matches), and whether NaN matches it."""
        low, high, codes, negated, missing = region
        if self.feature.kind == "ordinal":
            # A value that is not a level counts as missing, so the missing values' branch lists
            # the levels that it excludes.
            code_set = set(codes)
            start, stop = -math.inf if low is None else low, math.inf if high is None else high
            listed_codes = [
                code
                for code in range(len(self.feature.levels))
                if (start < code <= stop and (code in code_set) != negated) != missing
            ]
            return self._format_membership(listed_codes, missing), missing
        if low is None and high is None:
            return self._format_membership(codes, negated), negated
        bounds = [
            self._format_bound(operator, threshold)
            for operator, threshold in ((">", low), ("<=", high))
            if threshold is not None
        ]
        return " AND ".join(bounds), high is None and self.dialect.nan_order == "greatest"

    def _format_bound(self, operator: str, encoded_threshold: float) -> str:
        threshold = self.feature.decode_threshold(encoded_threshold)
        literal = self.dialect.format_threshold(threshold, self.feature)
        operand = self.dialect.format_operand(self.column, self.feature, [threshold])
        return f"{operand} {operator} {literal}"

    def _format_membership(self, codes: list[int], negated: bool) -> str:
        if not codes:
            return f"{self.nullable} IS NOT NULL" if negated else ""
        levels = [self.feature.levels[code] for code in codes]
        literals = [self.dialect.format_literal(level, self.feature) for level in levels]
        operand = self.dialect.format_operand(self.column, self.feature, levels)
        return self.dialect.format_membership(operand, self.feature, literals, negated)
