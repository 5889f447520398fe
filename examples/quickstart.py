"""Tell penguin species apart, from a table with text columns and missing values."""

from pathlib import Path

import pandas as pd

import hunt_rs

penguins = pd.read_csv(Path(__file__).with_name("penguins.csv"))
held_out = penguins.iloc[::4]
training = penguins.drop(held_out.index)

tree = hunt_rs.fit(training, "species", prune="auto")
print(tree)

accuracy = tree.score(held_out, held_out["species"])
print(f"\nAccuracy on {len(held_out)} held-out penguins: {accuracy:.1%}\n")

print(tree.explain(held_out.iloc[-1].to_dict()))
