"""Tables for the tests of rules, explanations and plots."""

import warnings

import numpy as np
import pandas as pd

import hunt_rs

GRADES = ["poor", "fair", "good", "fine", "best"]
START = pd.Timestamp("2024-01-01")
SPECIAL_NAMES = ["R&D", 'a"b', "x\\", "<!--&amp;"]
SPECIAL_LEVELS = ["</script>", "o'x", "two\nlines", "<img src=x onerror=alert(1)>", "\0\\N"]


def make_mixed_table(rng, row_count, nullable_names, unseen=False):
    """Every kind of column. With `unseen`, new categories and every midpoint occur too."""
    step = 0.5 if unseen else 1
    table = pd.DataFrame(
        {
            "size": rng.choice(np.arange(0, 8, step), row_count),
            "region": rng.choice(list("abcdefghijk") + ["new"] * unseen, row_count),
            "sex": rng.choice(["f", "m"] + ["new"] * unseen, row_count),
            "grade": pd.Categorical(rng.choice(GRADES, row_count), GRADES, ordered=True),
            "opened": START + pd.to_timedelta(rng.choice(np.arange(0, 6, step), row_count), "D"),
        }
    )
    for name in nullable_names:
        table.loc[rng.random(row_count) < 0.2, name] = None
    return table


def make_random_case(seed):
    """A tree with random options, and rows to try on it."""
    rng = np.random.default_rng(seed)
    names = ["size", "region", "sex", "grade", "opened"]
    row_count = int(rng.integers(10, 120))
    X = make_mixed_table(rng, row_count, [name for name in names if rng.random() < 0.5])
    y = (
        rng.normal(size=row_count)
        if seed % 3 == 0
        else rng.choice(["no", "yes", "maybe"], row_count)
    )
    tree = hunt_rs.fit(
        X,
        y,
        split=str(rng.choice(["binary", "multiway"])),
        max_intervals=int(rng.integers(2, 5)),
        sample_weight=rng.integers(1, 4, row_count),
        ccp_alpha=float(rng.choice([0, 0.01])),
    )
    return tree, pd.concat([X, make_mixed_table(rng, 100, names, unseen=True)], ignore_index=True)


def call_without_warnings(method, *arguments):
    """Call a method without the warning about unseen values."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return method(*arguments)


def fit_special_text_tree():
    """A tree that must split on every special name, and show every special level and label."""
    count = len(SPECIAL_LEVELS)
    X = {SPECIAL_NAMES[0]: SPECIAL_LEVELS + SPECIAL_LEVELS[:1] * 3}
    for index, name in enumerate(SPECIAL_NAMES[1:]):
        X[name] = [int(row == count + index) for row in range(count + 3)]
    y = [f"<b>{row}</b>" for row in range(count + 3)]
    return hunt_rs.fit(X, y, split="multiway")


def list_nodes(tree):
    nodes = [tree.root]
    for node in nodes:
        nodes.extend(node.children)
    return nodes
