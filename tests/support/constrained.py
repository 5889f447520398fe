"""A table with every kind of feature, and a check of monotonicity on a dense grid of it."""

import numpy as np
import pandas as pd

GRADES = list("ABCDE")


def make_constrained_table(seed, class_count, row_count=500):
    """The target mostly rises with `debt` and falls with `grade`, but not monotonically."""
    rng = np.random.default_rng(seed)
    debt, grade, age = rng.random(row_count), rng.integers(0, 5, row_count), rng.random(row_count)
    region = rng.choice(["north", "south", "east", "west"], row_count)
    score = 3 * debt + np.sin(12 * debt) - grade / 2 + grade % 2 + 2 * (region < "p") * age
    score += rng.normal(size=row_count)
    X = pd.DataFrame(
        {
            "debt": np.where(rng.random(row_count) < 0.1, np.nan, debt),
            "grade": pd.Categorical.from_codes(grade, GRADES, ordered=True),
            "age": age,
            "region": region,
        }
    )
    return X, pd.qcut(score, class_count, labels=False) if class_count else score


def assert_monotonic(tree, directions):
    rows = make_constrained_table(99, 0, 40)[0]
    for name, direction in directions.items():
        grid = GRADES if name == "grade" else np.linspace(-0.1, 1.1, 150)
        X = rows.loc[rows.index.repeat(len(grid))].assign(**{name: np.tile(grid, len(rows))})
        outputs = [tree.predict(X)] + (
            [] if tree.classes is None else [tree.predict_proba(X)[:, 1]]
        )
        for output in outputs:
            assert (direction * np.diff(output.reshape(len(rows), -1)) >= 0).all(), name
