"""Random workloads

[`benches/workloads.py`](../benches/workloads.py) crosses shape, dtype, container, sparsity,
cardinality, class count, weights and options, through `fit` and the estimators. scikit-learn gets
the same input with nominal features as integer codes, and its nearest options, so the trees may
differ. Cross-validation and lookahead have no such equivalent, and are left out. These are the
first 500 workloads of seed 0. `python benches/speed_floor.py SEED` draws others.
"""

from statistics import geometric_mean

from inputs import SHRINK_FACTOR
from report import format_ratio
from speed_floor import measure_workloads


def test_random_workloads(report):
    groups, errors = measure_workloads(seed=0, indices=range(500), scale=1 / SHRINK_FACTOR)
    assert errors == []
    for name, rows in groups.items():
        report.add_row(
            {
                "Call": name,
                "Workloads": str(len(rows)),
                "Geometric mean speedup": format_ratio(geometric_mean(row.speedup for row in rows)),
                "Lowest": format_ratio(rows[0].speedup),
                "Workload of the lowest": rows[0].description,
            }
        )
