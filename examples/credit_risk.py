"""From a table of loans to a scoring policy: fit, edit, validate on later loans, and export.

Usage: python credit_risk.py [OUTPUT_DIRECTORY]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import hunt_rs


def simulate_loans(row_count, typical_debt, seed):
    rng = np.random.default_rng(seed)
    debt = rng.lognormal(np.log(typical_debt), 0.7, row_count).round()
    late_payments = rng.poisson(0.6, row_count)
    housing = rng.choice(["own", "mortgage", "rent"], row_count)
    log_odds = -4.4 + 1.6 * (debt > 50_000) + 0.8 * late_payments + 0.8 * (housing == "rent")
    outcome = np.where(rng.logistic(size=row_count) < log_odds, "default", "repaid")
    return pd.DataFrame(
        {"debt": debt, "late_payments": late_payments, "housing": housing, "outcome": outcome}
    )


loans = simulate_loans(20_000, typical_debt=30_000, seed=0)
later_loans = simulate_loans(5_000, typical_debt=38_000, seed=1)

tree = hunt_rs.fit(
    loans,
    "outcome",
    positive_class="default",
    cost_matrix={("default", "repaid"): 12},  # A missed default costs 12 rejected customers.
    # The probability of the last class, "repaid", must not rise with either feature.
    monotonic_cst={"debt": -1, "late_payments": -1},
    threshold_step={"debt": 5_000, "late_payments": 1},
    max_leaf_nodes=6,
)
print(tree, end="\n\n")

# Policy prescribes the first split: two or more late payments.
tree = tree.split_node(loans, "outcome", 0, "late_payments", threshold=1)
for branch in (0, 1):
    tree = tree.grow_node(loans, "outcome", tree.root.children[branch].id, max_leaf_nodes=4)
tree = tree.merge_leaves()
print(tree, end="\n\n")

segments = tree.evaluate_leaves(later_loans, "outcome")
print(segments)

output_directory = Path(sys.argv[1] if len(sys.argv) > 1 else "credit_risk_output")
output_directory.mkdir(exist_ok=True)
pd.DataFrame(segments).to_csv(output_directory / "segments.csv", index=False)
tree.save_plot(output_directory / "policy.png")
tree.save(output_directory / "policy.json")
query = tree.to_sql("applications", dialect="sqlite", output=("leaf", "prediction"))
(output_directory / "policy.sql").write_text(query, encoding="utf-8")
