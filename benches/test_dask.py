"""Dask

[`hunt_rs.dask.fit`](dask.md) at depth 10, on 24 float32 features and two classes, in Parquet files
of 500,000 rows. Reading is included, and starting the cluster or the Spark session is not. The
cluster is two worker processes of one thread, on one machine. Spark MLlib runs as `local[2]` with
its default of 32 bins, so its tree is approximate.

The figures for a billion rows are an estimate, not a measurement. They scale the measured core
seconds by the row count and by the passes that the further levels need, for 64 threads with a
`memory_budget` of 2 GiB. They assume that the table fits in the cluster's memory, and ignore the
network and the scheduler.
"""

import math
import os
import shutil
from contextlib import contextmanager
from unittest.mock import patch

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.utils import format_bytes
from distributed import Client, LocalCluster

import hunt_rs
from hunt_rs.dask._budget import TableShape, count_rows_in_budget
from hunt_rs.dask._fit import fit_with_report
from inputs import SHRINK_FACTOR, shrink_row_count
from report import format_duration, format_ratio
from timing import THREAD_COUNT, time_call

FEATURE_COUNT, INFORMATIVE_COUNT, CLUSTER_COUNT, DEPTH = 24, 14, 8, 10
ROW_BYTES = 4 * FEATURE_COUNT
NAMES = [f"x{index}" for index in range(FEATURE_COUNT)]


def write_table(directory, row_count, file_row_count=500_000):
    """Gaussian clusters as in scikit-learn's `make_classification`, one file at a time."""
    rng = np.random.default_rng(0)
    centers = rng.choice([-1, 1], (CLUSTER_COUNT, INFORMATIVE_COUNT))
    mixings = rng.uniform(-1, 1, (CLUSTER_COUNT, INFORMATIVE_COUNT, INFORMATIVE_COUNT))
    size = shrink_row_count(min(row_count, file_row_count))
    directory.mkdir(exist_ok=True)
    for index in range(math.ceil(row_count / file_row_count)):
        X, clusters = (
            rng.standard_normal((size, FEATURE_COUNT), np.float32),
            rng.integers(CLUSTER_COUNT, size=size),
        )
        for cluster, (center, mixing) in enumerate(zip(centers, mixings, strict=True)):
            rows = clusters == cluster
            X[rows, :INFORMATIVE_COUNT] = X[rows, :INFORMATIVE_COUNT] @ mixing + center
        y = (clusters % 2 ^ (rng.random(size) < 0.025)).astype(np.int8)
        table = pd.DataFrame(X, columns=NAMES).assign(y=y)
        table.to_parquet(directory / f"{index:04}.parquet", use_dictionary=False)
    return directory


@contextmanager
def start_cluster(directory, memory_limit="4GB", worker_count=THREAD_COUNT):
    """Dask sets OMP_NUM_THREADS=1 in this process too, which would slow every later benchmark."""
    with (
        patch.dict(os.environ),
        LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=str(directory / "workers"),
            preload=["hunt_rs.dask"],
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def time_fit(client, directory):
    """The seconds, the tree and the report of the fit."""
    seconds, result = time_call(
        lambda: fit_with_report(dd.read_parquet(directory), "y", client, None, {"max_depth": DEPTH})
    )
    return seconds, *result


def time_spark(directory):
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": f"local[{THREAD_COUNT}]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "8g",
        "spark.ui.enabled": "false",
        "spark.local.dir": str(directory.parent / "spark"),
    }
    with (
        patch.dict(os.environ, SPARK_LOCAL_IP="127.0.0.1"),
        SparkSession.builder.config(map=settings).getOrCreate() as session,
    ):
        assembler = VectorAssembler(inputCols=NAMES, outputCol="features")
        classifier = DecisionTreeClassifier(labelCol="y", maxDepth=DEPTH)
        seconds, model = time_call(
            lambda: classifier.fit(assembler.transform(session.read.parquet(str(directory))))
        )
        assert model.depth == DEPTH
    return seconds


def report_estimate(report, seconds, tree, growth):
    """Each further level halves the nodes, and for unweighted classes takes two more passes."""
    row_count, target_count = tree.root.n_samples, 10**9
    shape = TableShape(target_count, ROW_BYTES + 16, [None] * FEATURE_COUNT, 2)
    subtree_count = target_count / count_rows_in_budget(shape, 2**31)
    pass_count = growth.pass_count + 2 * math.ceil(math.log2(subtree_count / growth.subtree_count))
    core_seconds = (
        THREAD_COUNT * seconds * target_count / row_count * pass_count / growth.pass_count
    )
    gathered_bytes = growth.gathered_row_count * ROW_BYTES
    report.add_row(
        {
            "Rows": f"{row_count:,}, measured",
            "Passes": str(growth.pass_count),
            "Responses to the client": format_bytes(growth.response_bytes),
            "Rows gathered": format_bytes(gathered_bytes),
            "Time": f"{format_duration(seconds)} on {THREAD_COUNT} threads",
        }
    )
    scale = target_count / row_count
    report.add_row(
        {
            "Rows": f"{target_count:,}, estimated",
            "Passes": str(pass_count),
            "Responses to the client": format_bytes(int(growth.response_bytes * scale)),
            "Rows gathered": format_bytes(int(gathered_bytes * scale)),
            "Time": f"{core_seconds / 64 / 60:.0f} min on 64 threads",
        }
    )


@pytest.fixture(scope="module")
def large_fit(tmp_path_factory):
    """The directory of 8,000,000 rows, and the result of `time_fit` on it."""
    root = tmp_path_factory.mktemp("dask")
    directory = write_table(root / "table", 8_000_000)
    with start_cluster(root) as client:
        result = directory, time_fit(client, directory)
    yield result
    shutil.rmtree(root)


def test_against_the_in_memory_fit(large_fit, report):
    directory, (seconds, tree, growth) = large_fit
    memory_seconds, expected = time_call(
        lambda: hunt_rs.fit(pd.read_parquet(directory), "y", max_depth=DEPTH)
    )
    assert tree.to_text() == expected.to_text()
    rows = f"{tree.root.n_samples:,} rows"
    report.add_value(f"{rows} on Dask", format_duration(seconds))
    report.add_value("Reading them with pandas, and `hunt_rs.fit`", format_duration(memory_seconds))
    report_estimate(report, seconds, tree, growth)


def test_ten_times_the_rows(large_fit, tmp_path, report):
    directory = write_table(tmp_path / "table", 800_000, 400_000)
    with start_cluster(tmp_path) as client:
        seconds, tree, _ = time_fit(client, directory)
    report.add_value(f"{tree.root.n_samples:,} rows on Dask", format_duration(seconds))
    report.add_value("The time of ten times the rows", format_ratio(large_fit[1][0] / seconds))


@pytest.mark.slow
def test_against_spark(large_fit, report):
    pytest.importorskip("pyspark")
    if not shutil.which("java"):
        pytest.skip("no Java for Spark")
    directory, (seconds, tree, _) = large_fit
    workload = f"{tree.root.n_samples:,} rows"
    report.add_comparison(workload, seconds, time_spark(directory), "Spark MLlib")


@pytest.mark.slow
def test_table_of_four_times_the_memory_limit(tmp_path, report):
    memory_limit = 500 * 10**6
    row_count = math.ceil(4 * memory_limit / ROW_BYTES / 125_000) * 125_000
    directory = write_table(tmp_path / "table", row_count, 125_000)
    with start_cluster(tmp_path, memory_limit, worker_count=1) as client:
        process_ids = client.run(os.getpid)
        seconds, tree, growth = time_fit(client, directory)
        assert client.run(os.getpid) == process_ids  # No worker exceeded its limit.
    shutil.rmtree(directory)
    assert SHRINK_FACTOR > 1 or tree.root.n_samples == row_count
    size = f"{tree.root.n_samples * ROW_BYTES / 1e9:.1f} GB"
    report.add_value(f"{size} on one worker limited to 0.5 GB", format_duration(seconds))
    report.add_value("Its passes", str(growth.pass_count))
