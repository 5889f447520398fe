"""Times random workloads against scikit-learn, and prints the lowest speedups."""

import argparse
import warnings
from functools import partial
from itertools import count, takewhile
from operator import attrgetter
from statistics import geometric_mean
from time import perf_counter
from typing import NamedTuple

import hunt_rs
from baselines import REGRESSION_CRITERIA, fit_sklearn
from hunt_rs.sklearn import DecisionTreeClassifier, DecisionTreeRegressor
from report import format_duration, format_ratio
from timing import measure_median
from workloads import make_workload

LONG_FIT_SECONDS = 0.02


class Measurement(NamedTuple):
    index: int
    description: str
    seconds: float
    baseline_seconds: float

    @property
    def speedup(self):
        return self.baseline_seconds / self.seconds


def fit_workload(workload):
    X, y, options = workload.X, workload.y, workload.options
    if workload.interface == "fit":
        return hunt_rs.fit(X, y, sample_weight=workload.sample_weight, **options)
    is_regression = options["criterion"] in REGRESSION_CRITERIA
    estimator_class = DecisionTreeRegressor if is_regression else DecisionTreeClassifier
    return estimator_class(**options).fit(X, y, workload.sample_weight)


def measure_workload(index, workload):
    """The `Measurement` of `fit`, and that of `predict` on the training rows."""
    measure_call = partial(measure_median, budget_seconds=0.01)
    measure_baseline = partial(measure_call, max_repeated_seconds=0.05)
    fit_baseline = partial(fit_sklearn, workload.baseline_X, workload.y, workload.sample_weight)
    seconds, model = measure_call(partial(fit_workload, workload))
    baseline_seconds, reference = measure_baseline(
        partial(fit_baseline, **workload.get_baseline_options())
    )
    predict_seconds, _ = measure_call(partial(model.predict, workload.X))
    baseline_predict_seconds, _ = measure_baseline(partial(reference.predict, workload.baseline_X))
    return (
        Measurement(index, workload.description, seconds, baseline_seconds),
        Measurement(index, workload.description, predict_seconds, baseline_predict_seconds),
    )


def measure_workloads(seed, indices, scale=1):
    """The measurements by group, lowest speedup first, and a message for each failed workload."""
    long_fits, short_fits, predictions, errors = [], [], [], []
    for index in indices:
        workload = make_workload(seed, index, scale)
        try:
            with warnings.catch_warnings(action="ignore"):
                fit, prediction = measure_workload(index, workload)
        except (TypeError, ValueError) as error:
            errors.append(f"{index}: {workload.description}: {error}")
            continue
        (long_fits if fit.baseline_seconds > LONG_FIT_SECONDS else short_fits).append(fit)
        predictions.append(prediction)
    groups = {
        f"`fit`, scikit-learn over {format_duration(LONG_FIT_SECONDS)}": long_fits,
        "`fit`, shorter": short_fits,
        "`predict`": predictions,
    }
    get_speedup = attrgetter("speedup")
    return {name: sorted(rows, key=get_speedup) for name, rows in groups.items() if rows}, errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int, nargs="?", default=0)
    parser.add_argument("--seconds", type=float, default=36, help="start no workload after this")
    parser.add_argument("--indices", type=int, nargs="+", help="run only these workloads")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the row counts")
    parser.add_argument("--worst", type=int, default=12, help="workloads to print in each group")
    arguments = parser.parse_args()
    deadline = perf_counter() + arguments.seconds
    indices = arguments.indices or takewhile(lambda _: perf_counter() < deadline, count())
    groups, errors = measure_workloads(arguments.seed, indices, arguments.scale)
    for name, rows in groups.items():
        mean = format_ratio(geometric_mean(row.speedup for row in rows))
        print(f"\n{name}: {len(rows)} workloads, geometric mean {mean}")
        for row in rows[: arguments.worst]:
            times = f"{format_duration(row.seconds)} / {format_duration(row.baseline_seconds)}"
            print(f"{format_ratio(row.speedup):>7} {times:>18}  {row.index}: {row.description}")
    if errors:
        print(f"\n{len(errors)} workloads failed", *errors[: arguments.worst], sep="\n")


if __name__ == "__main__":
    main()
