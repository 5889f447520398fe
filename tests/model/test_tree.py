"""The members of `Tree` and `Node`."""

import copy
import inspect
import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import accuracy_score, r2_score

import hunt_rs
from support.export_data import call_without_warnings, list_nodes, make_random_case

INCOMES = {"income": [60, 70, 75, 85, 90, 95, 100, 120, 125, 220]}
DEFAULTED = ["no"] * 3 + ["yes"] * 3 + ["no"] * 4


def noisy(task, seed=0, rows=300):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 3))
    y = X[:, 0] + rng.normal(0, 0.3, rows)
    return X, y if task == "regression" else np.where(y > 0.5, "high", "low")


def test_nodes_describe_the_training_rows():
    root = hunt_rs.fit(INCOMES, DEFAULTED, sample_weight=[2] * 10).root
    assert (root.id, root.feature, root.threshold, root.condition) == (0, "income", 97.5, None)
    assert (root.n_samples, root.weight, root.impurity) == (10, 20, pytest.approx(0.42))
    assert (root.class_counts, root.class_weights) == ({"no": 7, "yes": 3}, {"no": 14, "yes": 6})
    leaf = root.children[1]
    assert (leaf.is_leaf, leaf.feature, leaf.threshold, leaf.children) == (True, None, None, ())
    assert (leaf.condition, leaf.prediction, leaf.depth) == ("income > 97.5", "no", 1)


def test_a_test_with_more_cuts_has_no_single_threshold():
    root = hunt_rs.fit(INCOMES, DEFAULTED, max_intervals=3).root
    assert root.threshold is None
    assert [child.condition.high for child in root.children] == [80, 97.5, None]


def test_a_node_is_found_by_its_id_and_pickles():
    tree = make_random_case(2)[0]
    for node in list_nodes(tree):
        assert (tree.node(node.id), tree.node(node.id).condition) == (node, node.condition)
    assert repr(pickle.loads(pickle.dumps(node))) == repr(node)
    with pytest.raises(ValueError, match="id is 100000"):
        tree.node(100_000)


def test_nothing_handed_out_can_change_the_tree():
    tree = hunt_rs.fit(INCOMES, DEFAULTED)
    for owner, name in [
        (tree, "depth"),
        (tree.root, "id"),
        (tree.root.children[0].condition, "low"),
    ]:
        with pytest.raises(AttributeError):
            setattr(owner, name, 1)
    tree.predict({"income": 90})[0] = "x"
    tree.feature_names.clear()
    assert (tree.predict({"income": 90}).tolist(), tree.feature_names) == (["yes"], ["income"])
    assert str(copy.deepcopy(tree)) == str(tree)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_score_is_scikit_learns(task):
    tree, (X, y) = hunt_rs.fit(*noisy(task), max_depth=3), noisy(task, 1)
    measure = r2_score if task == "regression" else accuracy_score
    assert tree.score(X, y) == pytest.approx(measure(y, tree.predict(X)))


def test_regression_has_no_classes():
    X, y = noisy("regression")
    tree = hunt_rs.fit(X, y, max_depth=1)
    assert (tree.classes, tree.root.class_counts, tree.rules()[0].confidence) == (None,) * 3
    assert tree.expected_value == pytest.approx(y.mean())
    with pytest.raises(ValueError, match="regression"):
        tree.predict_proba(X)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_pruning_follows_the_path_and_leaves_the_tree_alone(task):
    tree = hunt_rs.fit(*noisy(task))
    before, path = tree.to_text(), tree.pruning_path()
    for alpha, leaves in zip(path.ccp_alphas[-5:], path.n_leaves[-5:], strict=True):
        assert tree.prune(ccp_alpha=alpha).n_leaves == leaves
        assert tree.prune(max_leaf_nodes=leaves).n_leaves == leaves
    held_out = noisy(task, 1)
    assert tree.prune(validation=held_out).score(*held_out) > tree.score(*held_out)
    assert tree.to_text() == before


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ccp_alpha": 0.1, "max_leaf_nodes": 2},
        {"ccp_alpha": -1},
        {"ccp_alpha": np.nan},
        {"ccp_alpha": "big"},
        {"max_leaf_nodes": 0},
        {"validation": INCOMES},
        {"validation": ({"income": []}, [])},
    ],
)
def test_bad_pruning_options_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options), "ccp_alpha")):
        hunt_rs.fit(INCOMES, DEFAULTED).prune(**options)


@pytest.mark.parametrize("prune", ["cv", "auto"])
def test_the_cv_table_marks_the_size_chosen(prune):
    tree = hunt_rs.fit(*noisy("classification"), prune=prune)
    [chosen] = [line for line in str(tree.cv_table).splitlines() if "<-" in line]
    assert int(chosen.split()[0]) == tree.n_leaves
    assert hunt_rs.fit(INCOMES, DEFAULTED).cv_table == []


@pytest.mark.parametrize("seed", range(9))
def test_shap_values_sum_to_the_output(seed):
    tree, X = make_random_case(seed)
    output = call_without_warnings(tree.predict if tree.classes is None else tree.predict_proba, X)
    values = call_without_warnings(tree.shap_values, X)
    assert values.shape == (len(X), 5, *output.shape[1:])
    np.testing.assert_allclose(values.sum(axis=1) + tree.expected_value, output, atol=1e-9)


def test_every_method_survives_depth_19_999_with_output_in_proportion():
    x = np.arange(20_000)
    tree = hunt_rs.fit({"x": x}, x % 2)
    assert tree.depth == 19_999
    why = max((tree.explain({"x": end}) for end in (0, 19_999)), key=lambda why: len(why.steps))
    assert len(why.steps) == tree.node(why.leaf).depth == 19_999
    assert [len(rule.conditions) for rule in tree.rules()] == [1] * 20_000
    assert len(str(tree).splitlines()) < 100
    whole_picture = tree.to_svg(max_leaves=None)
    assert len(ElementTree.fromstring(whole_picture).findall("{*}g")) == 39_999
    assert len(whole_picture) < 1_500 * 39_999
    for text in (tree.to_text(), tree.to_dot(), tree.to_html()):
        assert 20 * 39_999 < len(text) < 200 * 39_999
    total = tree.shap_values({"x": [7, 8]}).sum(axis=1) + tree.expected_value
    np.testing.assert_allclose(total, [[0, 1], [1, 0]], atol=1e-9)
    assert tree.prune(max_leaf_nodes=10).n_leaves <= 10
    assert pickle.loads(pickle.dumps(tree)).score({"x": x}, x % 2) == 1


def test_leaf_ids_can_index_a_sparse_matrix():
    leaves = hunt_rs.fit({"x": [1, 2]}, [0, 1]).apply({"x": [2, 1]})
    assert sparse.csr_matrix(np.diag([5, 6, 7]))[np.array([2, 1]), leaves].tolist() == [[7, 6]]


def test_public_calls_have_signatures_that_editors_can_read():
    homes = [hunt_rs, hunt_rs.Tree, hunt_rs.Node, hunt_rs.Rule]
    members = [getattr(home, name) for home in homes for name in dir(home) if name[0] != "_"]
    signatures = [inspect.signature(member) for member in members if callable(member)]
    assert {"X", "path", "dialect"} <= {name for found in signatures for name in found.parameters}


def test_impurity_takes_a_nodes_counts():
    root = hunt_rs.fit(INCOMES, DEFAULTED).root
    assert hunt_rs.impurity.gini(root.class_counts) == pytest.approx(0.42)


def test_smoothed_probabilities_follow_the_documented_formula(tmp_path):
    X, y = noisy("classification")
    tree = hunt_rs.fit(X, y, prune="auto")
    tree.save(tmp_path / "tree.json")
    s = json.loads((tmp_path / "tree.json").read_bytes())["smoothing"]
    assert s > 0

    def shares(node):
        return np.array(list(node.class_weights.values())) / node.weight

    expected, nodes = {0: shares(tree.root)}, [tree.root]
    for parent in nodes:
        for child in parent.children:
            shrinkage = 1 + s / parent.weight + 0.1 * s / child.weight
            expected[child.id] = expected[parent.id] + (shares(child) - shares(parent)) / shrinkage
            nodes.append(child)
    np.testing.assert_allclose(tree.predict_proba(X), [expected[leaf] for leaf in tree.apply(X)])
