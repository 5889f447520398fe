"""Accuracy

Means over five folds, on 32 classification and 6 regression tables, with one setting for all.
Leaf counts are geometric means. Row `i` is in fold
`numpy.random.RandomState(0).permutation(n)[i] % 5`, and log-loss clips probabilities at 1e-15.
The other learners' scores were recorded on the same folds, and are read from `peers.csv`.
Training rows are passed in shuffled order, since the held-out rows are a random sample.

The 12 risk tables have rare events, counts or several rows for each subject. Their folds keep a
subject's rows together, but `fit` gets the rows in file order and no `groups`. Skill is 1 minus the
out-of-fold loss divided by that of the table's mean: squared error, or log-loss with probabilities
clipped to [0.001, 0.999]. AUC is the mean over folds and over the 9 classification tables.

[Accuracy](accuracy.md) describes `prune="auto"`.
The baseline for its time is one-hot encoding and
a 3-fold `GridSearchCV` over 8 values of `ccp_alpha`, on two threads.
"""

from statistics import geometric_mean

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import hunt_rs
import inputs
from report import format_number, format_ratio
from timing import THREAD_COUNT, measure_median, time_call

SCORES_PATH = inputs.CORPUS_DIRECTORY / "peers.csv"
TABLE_NAMES = pd.read_csv(SCORES_PATH)["set"].unique().tolist() if SCORES_PATH.is_file() else []
PEER_NAMES = {
    "sklearn_default": "scikit-learn, default",
    "sklearn_tuned": "scikit-learn, tuned",
    "ydf_cart": "YDF CART",
    "rpart_default": "rpart, default",
    "rpart_pruned": "rpart, pruned",
    "c50": "C5.0",
    "j48": "Weka J48",
}
RISK_PEER_NAMES = {"sklearn_tuned": "scikit-learn, tuned", "lightgbm": "LightGBM, 150 trees"}
AUTO_NAME = '**hunt_rs, `prune="auto"`**'


def score_fold(X, y, is_held_out, task):
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~is_held_out))
    tree = hunt_rs.fit(X.iloc[rows], y.iloc[rows], prune="auto", task=task)
    X, y = X[is_held_out], y[is_held_out]
    if task == "regression":
        return {"r2": tree.score(X, y), "leaves": tree.n_leaves}
    is_true_class = y.to_numpy()[:, None] == np.asarray(tree.classes)
    true_class_probability = (tree.predict_proba(X) * is_true_class).sum(axis=1)
    log_loss = -np.log(true_class_probability.clip(1e-15)).mean()
    return {"accuracy": tree.score(X, y), "log_loss": log_loss, "leaves": tree.n_leaves}


def run_grid_search(X, y, task):
    is_regression = task == "regression"
    estimator = (DecisionTreeRegressor if is_regression else DecisionTreeClassifier)(random_state=0)
    alphas = np.r_[0, np.geomspace(1e-5, 1e-2, 7)] * (y.var() if is_regression else 1)
    search = GridSearchCV(estimator, {"ccp_alpha": alphas}, cv=3, n_jobs=THREAD_COUNT)
    with parallel_config("threading"):
        return search.fit(inputs.encode_one_hot(X), y)


def format_means(scores):
    """The cells of one learner, whose `scores` have a row for each table."""
    cells = dict.fromkeys(["Accuracy", "Log-loss", "Leaves", "R²", "Leaves, regression"], "")
    if len(rows := scores[scores["accuracy"].notna()]):
        cells["Accuracy"] = f"{rows['accuracy'].mean():.4f}"
        cells["Log-loss"] = f"{rows['log_loss'].mean():.4f}"
        cells["Leaves"] = format_number(geometric_mean(rows["leaves"]))
    if len(rows := scores[scores["r2"].notna()]):
        cells["R²"] = f"{rows['r2'].mean():.4f}"
        cells["Leaves, regression"] = format_number(geometric_mean(rows["leaves"]))
    return cells


@pytest.fixture(scope="module")
def score_rows(report):
    rows = []
    yield rows
    peers = pd.read_csv(SCORES_PATH)
    scores = pd.DataFrame(rows, columns=peers.columns)
    report.add_row({"Learner": AUTO_NAME, **format_means(scores)})
    for peer, peer_scores in peers[peers["set"].isin(scores["set"])].groupby("peer", sort=False):
        report.add_row({"Learner": PEER_NAMES[peer], **format_means(peer_scores)})


def load_table_and_task(name):
    index = pd.read_csv(inputs.get_corpus_path("index.csv"), index_col="name")
    return *inputs.load_frame(name), index.loc[name, "task"]


@pytest.mark.filterwarnings("ignore::UserWarning")  # Held-out rows have unseen categories.
@pytest.mark.parametrize("name", TABLE_NAMES)
def test_scores(name, score_rows):
    X, y, task = load_table_and_task(name)
    folds = np.random.RandomState(0).permutation(len(y)) % 5
    scores = pd.DataFrame([score_fold(X, y, folds == fold, task) for fold in range(5)])
    score_rows.append({"set": name, **scores.mean()})


def score_risk_table(name, task):
    X = pd.read_parquet(inputs.get_corpus_path(f"risk/{name}.parquet"))
    y, is_regression = X.pop("target").to_numpy(), task == "regression"
    y = y.astype(float) if is_regression else pd.factorize(y, sort=True)[0]
    units = pd.factorize(X.pop("group"))[0] if "group" in X else np.arange(len(y))
    folds = (np.random.RandomState(0).permutation(units.max() + 1) % 5)[units]
    predicted, aucs, leaf_counts = np.empty(len(y)), [], []
    for is_held_out in (folds == fold for fold in range(5)):
        tree = hunt_rs.fit(X[~is_held_out], y[~is_held_out], prune="auto", task=task)
        leaf_counts.append(tree.n_leaves)
        if is_regression:
            predicted[is_held_out] = tree.predict(X[is_held_out])
        else:
            predicted[is_held_out] = tree.predict_proba(X[is_held_out])[:, 1]
            aucs.append(roc_auc_score(y[is_held_out], predicted[is_held_out]))

    def compute_loss(values):
        if is_regression:
            return np.mean((y - values) ** 2)
        return -np.log(np.where(y, values, 1 - values).clip(0.001, 0.999)).mean()

    skill = 1 - compute_loss(predicted) / compute_loss(y.mean())
    auc = np.mean(aucs) if aucs else np.nan
    return {"set": name, "skill": skill, "auc": auc, "leaves": np.mean(leaf_counts)}


@pytest.mark.filterwarnings("ignore::UserWarning")  # Held-out rows have unseen categories.
def test_risk_scores(report):
    tasks = pd.read_csv(inputs.get_corpus_path("risk/index.csv"), index_col="name")["task"]
    peers = pd.read_csv(inputs.get_corpus_path("risk/peers.csv"), index_col="set").groupby("peer")
    scores = pd.DataFrame([score_risk_table(*item) for item in tasks.items()]).set_index("set")
    learners = {AUTO_NAME: scores}
    learners |= {label: peers.get_group(peer) for peer, label in RISK_PEER_NAMES.items()}
    for label, rows in learners.items():
        differences = rows["skill"] - peers.get_group("sklearn_tuned")["skill"]
        report.add_row(
            {
                "Learner, on the risk tables": label,
                "Skill": f"{rows['skill'].mean():.4f}",
                "AUC": f"{rows['auc'].mean():.4f}",
                "Leaves": format_number(geometric_mean(rows["leaves"])),
                "Worst table's skill, minus scikit-learn's": f"{differences.min():+.4f}",
            }
        )


def time_searches(name):
    X, y, task = load_table_and_task(name)
    seconds, _ = measure_median(lambda: hunt_rs.fit(X, y, prune="auto", task=task))
    return seconds, time_call(lambda: run_grid_search(X, y, task))[0]


@pytest.mark.skipif(not TABLE_NAMES, reason="set HUNT_RS_DATA to the corpus directory")
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_search_time(report):
    seconds, baseline_seconds = np.transpose([time_searches(name) for name in TABLE_NAMES])
    workload = f'`prune="auto"`, {len(TABLE_NAMES)} tables'
    report.add_comparison(f"{workload}, total", seconds.sum(), baseline_seconds.sum())
    mean = format_ratio(geometric_mean(baseline_seconds / seconds))
    report.add_value(f"Geometric mean speedup, {workload}", mean)
