"""A sparse X gives the tree and the outputs of the same values in a dense array."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import hunt_rs

pytestmark = pytest.mark.filterwarnings("error", "ignore::scipy.sparse.SparseEfficiencyWarning")

FORMATS = ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"]
DTYPES = [np.float64, np.float32, np.int64, np.int8, np.uint16, bool]
OPTIONS = [
    {},
    {"criterion": "entropy", "min_samples_leaf": 3},
    {"max_leaf_nodes": 6},
    {"max_features": 3, "random_state": 1},
    {"max_intervals": 3},
    {"prune": "cv"},
    {"types": {0: "nominal", "x2": "ordinal"}, "split": "multiway"},
]


def make_noncanonical_matrix(rng, shape, dtype, format):
    """A matrix with unsorted indices, duplicates, explicit zeros and, in floats, NaN."""
    entry_count = int(rng.choice([0.05, 0.3, 1.5]) * shape[0] * shape[1])
    coords = [rng.integers(0, size, entry_count) for size in shape]
    data = rng.integers(-2 if np.dtype(dtype).kind in "if" else 0, 4, entry_count).astype(dtype)
    if data.dtype.kind == "f":
        data = np.where(rng.random(entry_count) < 0.05, np.nan, data / 4)
    suffix = rng.choice(["_array", "_matrix"])
    if format not in ("csr", "csc"):
        return getattr(sparse, f"coo{suffix}")((data, coords), shape).asformat(format)
    major = int(format == "csc")
    order = np.argsort(coords[major], kind="stable")
    indptr = np.searchsorted(coords[major][order], np.arange(shape[major] + 1))
    X = getattr(sparse, format + suffix)((data[order], coords[1 - major][order], indptr), shape)
    index_dtype = rng.choice([np.int32, np.int64])
    X.indices, X.indptr = X.indices.astype(index_dtype), X.indptr.astype(index_dtype)
    return X


@pytest.mark.parametrize("seed", range(98))
def test_sparse_equals_dense(seed):
    rng = np.random.default_rng(seed)
    shape = int(rng.choice([12, 70, 400])), 7
    dtype, options = DTYPES[rng.integers(len(DTYPES))], OPTIONS[seed // 7 % len(OPTIONS)]
    X = make_noncanonical_matrix(rng, shape, dtype, FORMATS[seed % 7])
    dense, stored = X.toarray(), pickle.dumps(X)
    y = rng.integers(0, 3, shape[0]) + (dense[:, 1] > 0)
    if "criterion" not in options and seed % 3 == 0:
        y = y + 0.25
    if seed % 4 == 0:
        options = {**options, "sample_weight": rng.integers(0, 4, shape[0])}
    tree, expected = hunt_rs.fit(X, y, **options), hunt_rs.fit(dense, y, **options)
    assert tree.to_text() == expected.to_text()
    for method in "predict", "apply", "shap_values", *["predict_proba"] * (y.dtype.kind == "i"):
        np.testing.assert_allclose(
            getattr(tree, method)(X), getattr(expected, method)(dense), atol=1e-12
        )
    assert tree.score(X, y) == pytest.approx(expected.score(dense, y))
    assert str(tree.prune(validation=(X, y))) == str(expected.prune(validation=(dense, y)))
    assert str(hunt_rs.rank_splits(X, y)) == str(hunt_rs.rank_splits(dense, y))
    assert pickle.dumps(X) == stored
    assert str(tree.explain(sparse.csr_array(dense)[3])) == str(expected.explain(dense[3]))


def test_integers_beyond_float64_stay_exact():
    dense = np.array([[0, 2**60], [1, 2**60 + 1], [1, 0], [0, -(2**60)]])
    X, y = sparse.csr_array(dense), [0, 1, 0, 2]
    tree = hunt_rs.fit(X, y)
    assert tree.to_text() == hunt_rs.fit(dense, y).to_text()
    assert tree.predict(X).tolist() == y


def corrupt_array(X, name, index, value):
    getattr(X, name)[index] = value


@pytest.mark.parametrize("format", ["csr", "csc", "bsr"])
@pytest.mark.parametrize(
    "corrupt",
    [
        lambda X: corrupt_array(X, "indices", 1, 4),
        lambda X: corrupt_array(X, "indices", 1, -1),
        lambda X: corrupt_array(X, "indptr", 2, 0),
        lambda X: corrupt_array(X, "indptr", -1, 99),
        lambda X: corrupt_array(X, "indptr", 1, -5),
        lambda X: setattr(X, "indptr", X.indptr[:-1]),
        lambda X: setattr(X, "data", X.data[:-1]),
    ],
)
def test_corrupt_index_arrays_are_an_error(format, corrupt):
    X, y = sparse.coo_array(np.eye(4)).asformat(format), [0, 1, 2, 3]
    tree = hunt_rs.fit(X, y)
    corrupt(X)
    for call in lambda: hunt_rs.fit(X, y), lambda: tree.predict(X):
        with pytest.raises(ValueError, match=r"indices|indptr"):
            call()


def test_other_invalid_matrices_are_errors():
    coo = sparse.coo_array(np.eye(2))
    coo.row[0] = 2
    for X, message in [
        (coo, r"X\.row must have values from 0 to 1, but has 2"),
        (sparse.csr_array(np.eye(2) * 1j), "complex128"),
        (sparse.coo_array(np.ones(2)), "2-D"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            hunt_rs.fit(X, [0, 1])
    with pytest.raises(ValueError, match="X has 3 columns"):
        hunt_rs.fit(np.eye(2), [0, 1]).predict(sparse.eye_array(3))
    with pytest.raises(ValueError, match=r"missing .* position 1"):
        hunt_rs.fit(sparse.eye_array(2), [0, None])


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_a_large_matrix_is_not_made_dense(dtype):
    X = sparse.eye_array(20_000, dtype=dtype, format="csr")
    y = np.arange(20_000) == 7
    tracemalloc.start()
    predictions = hunt_rs.fit(X, y, types={1: "nominal"}).predict(X)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (predictions == y).all()
    assert peak_bytes < 20_000**2 / 20
