"""Cross-validation with copied, dependent and weighted rows, and the `groups` and `cv` options."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit

import hunt_rs

pytestmark = pytest.mark.parametrize("prune", ["auto", "cv"])


def make_noisy_table(row_count=1000, seed=0, intercept=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 4))
    return X, rng.random(row_count) < 1 / (1 + np.exp(-intercept - 1.5 * X[:, 0] - X[:, 1]))


def make_discrete_table(row_count=2000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.choice(list("abcd"), row_count) for name in ("u", "v", "w")})
    rates = 0.15 + 0.4 * (X.u < "c") + 0.25 * (X.v == "a")
    return X, rng.random(row_count) < rates, rates


def make_customers(seed, customer_count=300, size=8):
    """The target and five features are constant for a customer, and only the first one matters."""
    rng = np.random.default_rng(seed)
    constants = rng.normal(size=(customer_count, 5))
    y = rng.random(customer_count) < np.where(constants[:, 0] > 0, 0.75, 0.25)
    customers = np.repeat(np.arange(customer_count), size)
    return np.c_[constants[customers], rng.normal(size=len(customers))], y[customers], customers


def make_time_series(seed, row_count=2000, window=30):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=2 * row_count)
    kernel = np.full(window, 2 / window**0.5)
    noise = np.convolve(rng.normal(size=len(x) + window - 1), kernel, "valid")
    return pd.DataFrame({"day": np.arange(len(x)), "x": x}), 2 * (x > 0) + noise


def assert_same_predictions(actual, expected, X):
    assert actual.n_leaves == expected.n_leaves > 1
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("order", ["concatenated", "adjacent", "shuffled"])
@pytest.mark.parametrize("copy_count", [2, 5])
def test_copied_table_gives_the_tree_of_one_copy(order, copy_count, prune):
    X, y = make_noisy_table()
    rows = np.tile(np.arange(len(y)), copy_count)
    if order != "concatenated":
        rows = np.sort(rows) if order == "adjacent" else np.random.default_rng(0).permutation(rows)
    copied, original = hunt_rs.fit(X[rows], y[rows], prune=prune), hunt_rs.fit(X, y, prune=prune)
    assert_same_predictions(copied, original, X)


@pytest.mark.parametrize("layout", ["sparse", "few sampled features"])
def test_copies_are_found_in_every_column_layout(layout, prune):
    X, y = make_noisy_table(300)
    X = np.c_[X, np.random.default_rng(1).normal(size=(len(y), 76))].clip(min=1) - 1
    convert, options = (csr_array, {}) if layout == "sparse" else (np.asarray, {"max_features": 4})
    copied = hunt_rs.fit(convert(np.r_[X, X]), np.r_[y, y], prune=prune, **options)
    assert copied.n_leaves < 40
    assert copied.cv_table[-1].loss == pytest.approx(
        hunt_rs.fit(X, y, prune=prune).cv_table[-1].loss
    )


def test_telco_churn_twice_is_as_once(corpus, prune):
    frame = pd.read_parquet(corpus / "telco-churn.parquet")
    training, held_out = frame[:5000], frame[5000:]
    tree = hunt_rs.fit(pd.concat([training, training]), "target", prune=prune)
    assert tree.n_leaves < 1.5 * hunt_rs.fit(training, "target", prune=prune).n_leaves < 75
    assert tree.score(held_out, "target") > 0.78


def test_oversampled_rows_do_not_inflate_the_tree(prune):
    X, y = make_noisy_table(3000, intercept=-3.5)
    extra_rows = np.random.default_rng(0).choice(np.flatnonzero(y), 2500)
    rows = np.r_[np.arange(len(y)), extra_rows]
    assert 1 < hunt_rs.fit(X[rows], y[rows], prune=prune).n_leaves < 30


def test_chance_repeats_are_independent_rows(prune):
    X, y, rates = make_discrete_table()
    tree = hunt_rs.fit(X, y, prune=prune)
    assert 4 <= tree.n_leaves <= 8
    assert np.abs(tree.predict_proba(X)[:, 1] - rates).mean() < 0.03


def test_copied_discrete_table_gives_the_tree_of_one_copy(prune):
    X, y, _ = make_discrete_table(250)
    copied = hunt_rs.fit(pd.concat([X] * 3), np.tile(y, 3), prune=prune)
    assert_same_predictions(copied, hunt_rs.fit(X, y, prune=prune), X)


def test_counts_give_the_rates_that_they_count(prune):
    X, y, counts = {"plan": list("aabbcc")}, [0, 1] * 3, [900, 100, 500, 500, 100, 900]
    tree = hunt_rs.fit(X, y, sample_weight=counts, prune=prune)
    rates = tree.predict_proba({"plan": list("abc")})[:, 1]
    assert rates == pytest.approx([0.1, 0.5, 0.9], abs=0.005)


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("class_weight", [None, {True: 2.5}])
def test_counts_give_the_tree_of_the_expanded_rows(is_shuffled, class_weight, prune):
    X, y, _ = make_discrete_table(5000)
    cells = X.assign(y=y).value_counts().reset_index()
    rows = cells.loc[cells.index.repeat(counts := cells.pop("count"))]
    rows = rows.sample(frac=1, random_state=0) if is_shuffled else rows
    options = {"prune": prune, "class_weight": class_weight}
    counted = hunt_rs.fit(cells, "y", sample_weight=counts, **options)
    assert_same_predictions(counted, hunt_rs.fit(rows, "y", **options), X)


@pytest.mark.parametrize("scale", [1e-6, 1000])
@pytest.mark.parametrize("are_whole", [False, True])
def test_survey_weights_are_relative(scale, are_whole, prune):
    X, y = make_noisy_table()
    weights = np.random.default_rng(0).uniform(1, 9, len(y))
    weights = weights.round() if are_whole else weights
    trees = (
        hunt_rs.fit(X, y, sample_weight=weights * factor, prune=prune) for factor in (scale, 1)
    )
    assert_same_predictions(*trees, X)


def test_zero_weight_rows_are_as_if_absent(prune):
    X, y = make_noisy_table()
    is_used = np.arange(len(y)) % 3 > 0
    weighted = hunt_rs.fit(X, y, sample_weight=is_used * 1.0, prune=prune)
    assert_same_predictions(weighted, hunt_rs.fit(X[is_used], y[is_used], prune=prune), X)


@pytest.mark.parametrize("size", [3, 8, 30])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_customers_rows_do_not_inflate_the_tree(size, is_shuffled, prune):
    trees = []
    for seed in range(3):
        X, y, customers = make_customers(seed, size=size)
        rows = np.random.default_rng(0).permutation(len(y)) if is_shuffled else np.arange(len(y))
        groups = customers[rows] if is_shuffled else None
        trees.append(hunt_rs.fit(X[rows], y[rows], prune=prune, groups=groups))
    X_new, y_new, _ = make_customers(99, 3000, 1)
    assert max(tree.n_leaves for tree in trees) <= 4
    assert np.mean([tree.score(X_new, y_new) for tree in trees]) > 0.72


def test_rows_in_date_order_do_not_inflate_the_tree(prune):
    shortfalls = []
    for seed in range(5):
        X, y = make_time_series(seed)
        tree = hunt_rs.fit(X[:2000], y[:2000], prune=prune)
        stump = hunt_rs.fit(X[["x"]][:2000], y[:2000], max_depth=1)
        shortfalls.append(stump.score(X[2000:], y[2000:]) - tree.score(X[2000:], y[2000:]))
    assert np.median(shortfalls) < 0.03


@pytest.mark.parametrize("unit", ["irregular dates", "fractional years", "five rows a day"])
def test_other_clocks_do_not_inflate_the_tree(unit, prune):
    X, y = make_time_series(1, 750)
    X["day"] = {
        "irregular dates": np.random.default_rng(0).integers(1, 5, len(X)).cumsum().astype("M8[D]"),
        "fractional years": 2020 + X.day / 365,
        "five rows a day": X.day // 5,
    }[unit]
    assert 2 <= hunt_rs.fit(X, y, prune=prune).n_leaves <= 4


def test_table_sorted_in_batches_is_not_underfitted(prune):
    X, y = make_noisy_table(2000)
    frame = pd.DataFrame(X.round(1)).assign(y=y)
    batches = [frame[y], frame[~y][:500], frame[~y][500:]]
    tree = hunt_rs.fit(pd.concat(batch.sort_values(0) for batch in batches), "y", prune=prune)
    assert tree.n_leaves == pytest.approx(hunt_rs.fit(frame, "y", prune=prune).n_leaves, rel=0.5)


def test_lasting_change_over_time_is_kept(prune):
    X, y = make_time_series(0)
    tree = hunt_rs.fit(X, y + 8 * (X.day > 2500), prune=prune)
    before, after = tree.predict({"day": [1000, 3900], "x": [1, 1]})
    assert after - before == pytest.approx(8, abs=2)


@pytest.mark.parametrize("keys", [["x"], ["y"], ["u", "x"], ["u", "v", "y"], ["y", "count"]])
def test_sorted_table_gives_the_tree_of_the_shuffled_one(keys, prune):
    frame, _, rates = make_discrete_table()
    rng = np.random.default_rng(1)
    frame["x"], frame["count"] = rng.random(len(frame)), rng.integers(0, 40, len(frame))
    frame["y"] = rng.random(len(frame)) < rates + 0.15 * np.sin(30 * frame.x)
    tree = hunt_rs.fit(frame.sort_values(keys), "y", prune=prune)
    assert_same_predictions(tree, hunt_rs.fit(frame, "y", prune=prune), frame)


def test_step_function_of_a_row_number_is_exact(prune):
    x = np.arange(1000)
    assert hunt_rs.fit({"x": x}, x // 100 % 2, prune=prune).n_leaves == 10


@pytest.mark.parametrize("name", ["car", "nursery"])
def test_file_order_gives_the_tree_of_the_shuffled_table(corpus, name, prune):
    frame = pd.read_parquet(corpus / f"{name}.parquet")
    frame = frame[np.random.default_rng(0).random(len(frame)) < 0.8]
    shuffled = hunt_rs.fit(frame.sample(frac=1, random_state=0), "target", prune=prune)
    assert_same_predictions(hunt_rs.fit(frame, "target", prune=prune), shuffled, frame)


@pytest.mark.parametrize("kind", ["date", "decimal", "large integer"])
def test_held_out_rows_are_compared_by_value(kind, prune):
    rng = np.random.default_rng(0)
    numbers = 2 * rng.permutation(np.unique(rng.lognormal(5, 1.5, 200).astype(int)))
    y = np.log1p(numbers) + rng.normal(0, 0.2, len(numbers))
    column = {
        "date": numbers.astype("M8[D]"),
        "decimal": [Decimal(int(number)) / 100 for number in numbers],
        "large integer": numbers + 2**60,
    }[kind]
    actual, expected = (hunt_rs.fit({"x": x}, y, prune=prune).cv_table for x in (column, numbers))
    np.testing.assert_allclose(actual, expected)


def test_groups_may_name_a_column(prune):
    X, y, customers = make_customers(0)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    named = hunt_rs.fit(
        frame.assign(id=[f"c{i:03}" for i in customers]), y, groups="id", prune=prune
    )
    assert list(named.feature_names) == list("abcdef")
    assert named.cv_table == hunt_rs.fit(frame, y, groups=customers, prune=prune).cv_table


@pytest.mark.parametrize(
    "splitter", [KFold(3), StratifiedKFold(4), TimeSeriesSplit(3), GroupKFold(3)], ids=repr
)
def test_splitter_equals_its_index_arrays(splitter, prune):
    X, y, customers = make_customers(0, 100)
    groups = customers if isinstance(splitter, GroupKFold) else None
    actual = hunt_rs.fit(X, y, prune=prune, cv=splitter, groups=groups)
    assert (
        actual.cv_table == hunt_rs.fit(X, y, prune=prune, cv=splitter.split(X, y, groups)).cv_table
    )
    assert actual.cv_table != hunt_rs.fit(X, y, prune=prune).cv_table


def test_root_loss_is_that_of_the_given_folds(prune):
    X, y = make_time_series(0, 100)
    folds = list(TimeSeriesSplit(4).split(X))
    errors = np.concatenate([y[test] - y[train].mean() for train, test in folds])
    assert hunt_rs.fit(X, y, prune=prune, cv=folds).cv_table[-1].loss == pytest.approx(
        np.mean(errors**2)
    )


def test_fold_count_equal_to_the_row_count_is_leave_one_out(prune):
    y = np.random.default_rng(0).normal(size=20)
    tree = hunt_rs.fit(np.arange(20)[:, None], y, prune=prune, cv=20)
    assert tree.cv_table[-1].loss == pytest.approx(y.var() * (20 / 19) ** 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv is 1"),
        ({"cv": 21}, "cv is 21.*number of rows, 20"),
        ({"cv": "five"}, "cv is 'five'"),
        ({"cv": 2.5}, "cv is 2.5"),
        ({"cv": []}, "no folds"),
        ({"cv": [1, 2]}, r"Fold 0 of cv is not a \(train, test\) pair"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "overlap in 1 row, such as row 2"),
        ({"cv": [([0, 1], [2]), ([0, 1], [])]}, "test set of fold 1 of cv is empty"),
        ({"cv": [([], [1])]}, "train set of fold 0 of cv is empty"),
        ({"cv": [([0, 20], [1])]}, "index 20, which is out of range"),
        ({"cv": [([0, -1], [1])]}, "index -1, which is out of range"),
        ({"cv": [([0, 0], [1])]}, "repeats the index 0"),
        ({"cv": [([0.5], [1])]}, "dtype float64"),
        ({"cv": [([0], [1])], "sample_weight": [0] + [1] * 19}, "fold 0.*weight"),
        ({"cv": [([0], [1])], "groups": [0] * 20}, "groups in both"),
        ({"groups": [0, 1, 2, 3] * 5}, "groups has 4 distinct values, but cv has 5 folds"),
        ({"groups": [0, 1] * 10, "cv": 3}, "groups has 2 distinct values, but cv has 3 folds"),
        ({"groups": [None, *range(19)]}, "groups is missing in 1 row"),
        ({"groups": range(19)}, "groups"),
        ({"groups": "customer"}, "customer"),
        ({"groups": range(20), "prune": None}, "groups is set, but prune=None"),
        ({"cv": 3, "prune": "pessimistic"}, "cv is set, but prune='pessimistic'"),
    ],
)
def test_invalid_folds_are_rejected(options, message, prune):
    with pytest.raises((TypeError, ValueError), match=message):
        hunt_rs.fit({"x": np.arange(20.0)}, [0, 1] * 10, **{"prune": prune} | options)
