"""`hunt_rs.dask` on a real cluster of worker processes, on loopback."""

import os
import signal
import threading
import time
from unittest.mock import patch

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import hunt_rs
import hunt_rs.dask
from hunt_rs.dask._fit import fit_with_report
from hunt_rs.dask._scheduler import Scheduler
from support.partitioned import (
    SMALL_SIZES,
    assert_equal_trees,
    build_collection,
    fit_in_memory,
    fit_partitions,
    make_table,
    split_table,
)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS=1 in this process too.
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=str(tmp_path_factory.mktemp("dask")),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def wait_until(is_satisfied, timeout=30):
    deadline = time.monotonic() + timeout
    while not is_satisfied():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def count_tasks(client):
    return len(client.cluster.scheduler.tasks)


@pytest.mark.parametrize("partition_count", [1, 3, 17])
@pytest.mark.parametrize(("class_count", "sort_column"), [(3, None), (2, "y"), (0, "normal")])
def test_tree_is_independent_of_the_partitions(client, partition_count, class_count, sort_column):
    table = make_table(class_count, class_count, row_count=1200)
    rows = table.sort_values(sort_column) if sort_column else table.sample(frac=1, random_state=0)
    X = split_table(rows, partition_count)
    tree, report = fit_with_report(X, "y", client, None, {}, SMALL_SIZES)
    assert report.request_count >= 5
    assert report.subtree_count >= 2
    assert_equal_trees(tree, fit_in_memory(table))


def test_parquet_files_with_default_settings_and_the_current_client(client, tmp_path, capsys):
    table = make_table(0, 2)
    for index in range(4):
        table[500 * index : 500 * (index + 1)].to_parquet(tmp_path / f"{index}.parquet")
    finished_count = client.cluster.scheduler.n_tasks
    with client.as_current():
        tree = hunt_rs.dask.fit(dd.read_parquet(tmp_path), "y", progress=True)
    assert client.cluster.scheduler.n_tasks > finished_count
    assert "100%" in capsys.readouterr().err
    assert_equal_trees(tree, fit_in_memory(table))
    wait_until(lambda: count_tasks(client) == 0)


def test_rows_and_labels_stay_paired_after_a_shuffle(client):
    table = make_table(0, 2)[["normal", "count", "y"]]
    rows = dd.from_pandas(table, npartitions=4).shuffle("count", ignore_index=True)
    tree = fit_partitions(rows.drop(columns="y"), rows["y"], client, max_depth=2)
    assert_equal_trees(tree, fit_in_memory(table, max_depth=2))


def test_error_of_a_partition_reaches_the_client(client):
    table = make_table(0, 2)
    table["weight"] = np.where(table.index == 1900, -1, 1)
    with pytest.raises(ValueError, match="can't be negative") as error:
        hunt_rs.dask.fit(split_table(table, 3), "y", client, sample_weight="weight")
    assert "partition 2" in error.value.__notes__[0]
    wait_until(lambda: count_tasks(client) == 0)


def test_predictions_are_lazy_and_equal_the_trees(client):
    table = make_table(0, 3).assign(y=lambda t: np.array(["a", "b", "c"])[t["y"]])
    tree, X = (
        fit_in_memory(table, max_depth=5),
        build_collection([table[:900], table[:0].astype(object), table[900:]]),
    )
    labels, probabilities = hunt_rs.dask.predict(tree, X), hunt_rs.dask.predict_proba(tree, X)
    assert isinstance(labels, dd.Series)
    expected = pd.Series(tree.predict(table), table.index, name="prediction")
    pd.testing.assert_series_equal(client.compute(labels).result(), expected)
    expected = pd.DataFrame(tree.predict_proba(table), table.index, ["a", "b", "c"])
    pd.testing.assert_frame_equal(client.compute(probabilities).result(), expected)
    with pytest.raises(ValueError, match="The tree needs the column"):
        hunt_rs.dask.predict(tree, X.drop(columns=tree.root.feature))


def test_predictions_for_an_array(client):
    X = np.random.default_rng(0).normal(size=(500, 4))
    classifier, regressor = hunt_rs.fit(X, X[:, 0] > X[:, 3]), hunt_rs.fit(X, X[:, 1])
    blocks = da.from_array(X, (200, 3))
    for function, method in [
        (hunt_rs.dask.predict, classifier.predict),
        (hunt_rs.dask.predict, regressor.predict),
        (hunt_rs.dask.predict_proba, classifier.predict_proba),
    ]:
        lazy, expected = function(method.__self__, blocks), method(X)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_array_equal(client.compute(lazy).result(), expected)
    with pytest.raises(ValueError, match="no probabilities"):
        hunt_rs.dask.predict_proba(regressor, blocks)


def test_ctrl_c_cancels_the_work_on_the_cluster(client, tmp_path):
    def read_slowly(frame):
        (tmp_path / str(frame.index[0])).touch()
        time.sleep(0.2)
        return frame

    def interrupt_fit():
        wait_until(lambda: any(tmp_path.iterdir()))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    table = make_table(0, 2)
    X = split_table(table, 100).map_partitions(read_slowly, meta=table[:0])
    threading.Thread(target=interrupt_fit).start()
    with pytest.raises(KeyboardInterrupt):
        hunt_rs.dask.fit(X, "y", client)
    wait_until(lambda: count_tasks(client) == 0)
    assert len(list(tmp_path.iterdir())) < 50


def test_tree_is_the_same_if_a_worker_is_killed(client, monkeypatch):
    compute_tasks, killed_pids = Scheduler.compute_tasks, []

    def kill_worker_and_compute(scheduler, *arguments):
        if scheduler.pass_count == 6:
            address = max(stored := client.has_what(), key=lambda worker: len(stored[worker]))
            assert stored[address]
            nannies = client.cluster.workers.values()
            killed_pids.extend(nanny.pid for nanny in nannies if nanny.worker_address == address)
            os.kill(killed_pids[0], signal.SIGKILL)
        return compute_tasks(scheduler, *arguments)

    monkeypatch.setattr(Scheduler, "compute_tasks", kill_worker_and_compute)
    table = make_table(0, 3)
    tree = fit_partitions(split_table(table, 5), client=client)
    assert len(killed_pids) == 1
    assert_equal_trees(tree, fit_in_memory(table))
