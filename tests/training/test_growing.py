"""Small inputs with a known tree: Hunt's four cases, thresholds, nulls, ties and weights."""

import numpy as np
import pandas as pd
import pytest

import hunt_rs

NAN, INF = np.nan, np.inf


def fit_column(x, y, **options):
    return hunt_rs.fit({"x": x}, y, **options)


def predict_column(tree, x):
    return tree.predict({"x": x}).tolist()


@pytest.mark.parametrize(
    "criterion", ["gini", "entropy", "gain_ratio", "misclassification", "squared_error"]
)
@pytest.mark.parametrize("values", [(0, 1), ("a", "b")])
@pytest.mark.parametrize("split", ["binary", "multiway"])
def test_xor_is_split_at_zero_gain(criterion, values, split):
    X, y = [[a, b] for a in values for b in values], [0, 1, 1, 0]
    tree = hunt_rs.fit(X, y, criterion=criterion, split=split)
    assert (tree.n_leaves, tree.predict(X).tolist()) == (4, y)


def test_identical_rows_are_a_leaf_with_the_majority():
    tree = fit_column([1, 1, 1], ["a", "b", "b"])
    assert (tree.n_leaves, tree.depth, tree.root.prediction) == (1, 0, "b")


def test_a_branch_without_rows_has_its_parents_majority():
    X = {"side": list("lllllrrrrrr"), "colour": list("aaabbaabbcc")}
    tree = hunt_rs.fit(X, list("xxxyyzzzzzz"), split="multiway")
    left = tree.root.children[0]
    empty = left.children[-1]
    assert (left.feature, empty.n_samples, empty.prediction, tree.n_leaves) == ("colour", 0, "x", 3)
    row = {"side": "l", "colour": "c"}
    assert tree.apply(row).tolist() == [empty.id]
    np.testing.assert_allclose(tree.predict_proba(row), [[0.6, 0.4, 0]])


@pytest.mark.parametrize(
    "x",
    [
        [2e-9, 6e-9],
        [20260315, 20260316],
        [1.0, np.nextafter(1.0, 2)],
        [-1.7e308, 1.7e308],
        [0.0, 5e-324],
        np.array([1, np.nextafter(np.float32(1), np.float32(2))], np.float32),
        np.array([2**53, 2**53 + 1]),
        np.array([2**64 - 2, 2**64 - 1], np.uint64),
        np.array([1_800_000_000 * 10**9, 1_800_000_000 * 10**9 + 1], "datetime64[ns]"),
    ],
    ids=str,
)
def test_any_two_values_can_be_separated(x):
    assert predict_column(fit_column(x, [0, 1]), x) == [0, 1]


def test_the_two_zeros_are_one_value():
    assert fit_column([-0.0, 0.0], [0, 1]).n_leaves == 1


def test_a_value_equal_to_the_threshold_goes_left():
    tree = fit_column([0.1, 0.2], [0, 1])
    assert predict_column(tree, [tree.root.threshold, np.nextafter(tree.root.threshold, 1)]) == [
        0,
        1,
    ]


def test_infinities_are_ordinary_values():
    assert predict_column(fit_column([3, 5, INF], [0, 0, 1]), [3, 5, INF]) == [0, 0, 1]
    assert predict_column(fit_column([-INF, 3, 5], [0, 1, 1]), [-INF, 3, 5]) == [0, 1, 1]
    assert predict_column(fit_column([3, 5], [0, 1]), [-INF, INF]) == [0, 1]


@pytest.mark.parametrize("x", [[4, 6, NAN, NAN], [7, 7, NAN, NAN]])
def test_missing_indicator_split(x):
    tree = fit_column(x, [0, 0, 1, 1])
    assert (tree.n_leaves, predict_column(tree, [-INF, 5, INF, NAN])) == (2, [0, 0, 0, 1])


@pytest.mark.parametrize("label", [0, 1])
def test_missing_values_take_the_branch_that_scores_best(label):
    tree = fit_column([1, 2, 8, 9, NAN], [0, 0, 1, 1, label])
    assert (tree.n_leaves, predict_column(tree, [NAN])) == (2, [label])


def test_unseen_missing_values_take_the_max_weight_branch():
    assert predict_column(fit_column([1, 2, 3], [0, 1, 1]), [NAN]) == [1]
    assert predict_column(fit_column([1, 2, 3], [0, 1, 1], sample_weight=[3, 1, 1]), [NAN]) == [0]


def test_a_tie_goes_to_the_first_column_then_the_lowest_threshold():
    assert {hunt_rs.fit([[0, 0], [1, 1]], [0, 1]).root.feature for _ in range(100)} == {"x0"}
    assert fit_column([0, 1, 2], [0, 1, 0]).root.threshold == 0.5
    assert hunt_rs.fit({"incomplete": [1, NAN], "full": [1, 2]}, [0, 1]).root.feature == "full"


def test_a_row_without_weight_moves_no_threshold():
    assert fit_column([0, 1, 10], [0, 2, 1], sample_weight=[1, 0, 1]).root.threshold == 5


@pytest.mark.parametrize("weights", [[0, 0, 0], [1, -1, 1], [1, NAN, 1], [1, INF, 1]])
def test_invalid_weights_raise(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        fit_column([0, 1, 10], [0, 2, 1], sample_weight=weights)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "misclassification"])
@pytest.mark.parametrize("magnitude_range", [3, 12, 100])
def test_rows_of_very_unequal_weight_are_all_fitted(criterion, magnitude_range):
    """Boosting makes such weights."""
    rng = np.random.default_rng(magnitude_range)
    X, y = rng.normal(size=(300, 3)), rng.integers(0, 3, 300)
    tree = hunt_rs.fit(
        X, y, criterion=criterion, sample_weight=10 ** rng.uniform(-magnitude_range, 0, 300)
    )
    assert tree.score(X, y) == 1


def test_a_node_reports_row_counts_and_weights():
    root = fit_column([1] * 5, [0, 0, 0, 0, 1], class_weight="balanced").root
    assert (root.n_samples, root.class_counts) == (5, {0: 4, 1: 1})
    assert root.class_weights == pytest.approx({0: 2.5, 1: 2.5})


@pytest.mark.parametrize(("rare", "common"), [("no", "yes"), ("stay", "go")])
def test_class_names_do_not_break_a_tie(rare, common):
    assert predict_column(fit_column([0, 0, 1, 1], [rare, common, common, common]), [0]) == [common]


@pytest.mark.parametrize("x", [list("abcd"), pd.Categorical([10, 20, 30, 40])], ids=str)
def test_a_nominal_split_groups_any_categories(x):
    assert fit_column(x, [0, 1, 0, 1]).n_leaves == 2


def test_an_ordinal_split_groups_only_adjacent_levels():
    assert fit_column(pd.Categorical(list("abc"), ordered=True), [0, 1, 0]).n_leaves == 3


def test_an_unseen_category_takes_the_max_weight_branch():
    tree = hunt_rs.fit({"c": list("abb")}, [0, 1, 1])
    with pytest.warns(UserWarning, match=r"\bc\b"):
        assert tree.predict({"c": ["z"]}).tolist() == [1]


def test_many_categories_and_classes_give_one_leaf_per_class():
    codes = np.arange(600) % 60
    tree = fit_column([f"v{code}" for code in codes], codes * 7 % 6)
    assert tree.n_leaves == 6


def test_any_depth_is_grown_predicted_and_pruned():
    x = np.arange(20_000)
    tree = fit_column(x, x % 2)
    assert (tree.depth, tree.n_leaves) == (19_999, 20_000)
    assert predict_column(tree, x) == (x % 2).tolist()
    assert tree.prune(max_leaf_nodes=100).n_leaves <= 100


@pytest.mark.parametrize("prune", ["cv", "auto"])
class TestCrossValidatedPruning:
    @pytest.mark.parametrize("seed", [None, *range(5)])
    def test_a_split_that_removes_no_error_but_separates_risks_survives(self, prune, seed):
        x, y = [0] * 100 + [1] * 100, [1] * 2 + [0] * 98 + [1] * 30 + [0] * 70
        risks = fit_column(x, y, prune=prune, random_state=seed).predict_proba({"x": [0, 1]})[:, 1]
        assert risks == pytest.approx([0.02, 0.30], abs=0.02)

    @pytest.mark.parametrize("task", ["classification", "regression"])
    @pytest.mark.parametrize("row_count", [1, 2, 3, 4, 7, 11])
    @pytest.mark.parametrize("label_count", [1, 2, 11])
    def test_few_rows(self, prune, task, row_count, label_count):
        x = np.arange(row_count)
        tree = fit_column(x, x % label_count, prune=prune, task=task)
        assert 1 <= tree.n_leaves <= row_count
        assert all(0 <= value < min(row_count, label_count) for value in predict_column(tree, x))
        if task == "classification":
            np.testing.assert_allclose(tree.predict_proba({"x": x}).sum(axis=1), 1)

    def test_classes_with_fewer_rows_than_folds(self, prune):
        x = np.arange(103)
        tree = fit_column(x, ["a"] * 50 + ["b"] * 50 + ["c", "d", "d"], prune=prune)
        assert list(tree.classes) == ["a", "b", "c", "d"]
        assert predict_column(tree, [10, 70]) == ["a", "b"]
        np.testing.assert_allclose(tree.predict_proba({"x": x}).sum(axis=1), 1)

    def test_noise_is_pruned_away(self, prune):
        rng = np.random.default_rng(0)
        X = {"x": rng.normal(size=2000), "noise": rng.normal(size=2000)}
        y = (X["x"] > 0) ^ (rng.random(2000) < 0.15)
        tree = hunt_rs.fit(X, y, prune=prune)
        assert tree.n_leaves < hunt_rs.fit(X, y).n_leaves / 20
        assert tree.score(X, X["x"] > 0) > 0.99

    def test_a_common_factor_in_the_weights_changes_nothing(self, prune):
        rng = np.random.default_rng(1)
        X, weights = rng.normal(size=(500, 3)), rng.uniform(0.5, 2, 500)
        y = X[:, 0] + X[:, 1] + rng.normal(size=500) > 0
        first, second = (
            hunt_rs.fit(X, y, prune=prune, sample_weight=weights * f) for f in (1, 1e-3)
        )
        np.testing.assert_allclose(first.predict_proba(X), second.predict_proba(X))


@pytest.mark.parametrize("split", ["binary", "multiway"])
@pytest.mark.parametrize("cause", ["unused level", "zero-weight rows"])
def test_levels_without_rows_do_not_shift_other_levels(cause, split):
    levels, y = list("abcdefg"), [0, 1, 0, 0, 1, 2, 0]
    is_used = np.isin(levels, ["b", "d", "f"])
    X = pd.DataFrame({"c": pd.Categorical(levels, levels)})
    if cause == "unused level":
        tree = hunt_rs.fit(X[is_used], np.array(y)[is_used], split=split)
    else:
        tree = hunt_rs.fit(X, y, sample_weight=is_used, split=split)
    assert tree.n_leaves == 3
    assert tree.predict(X[is_used]).tolist() == [1, 0, 2]
