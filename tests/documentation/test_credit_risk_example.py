"""The files of examples/credit_risk.py agree with each other."""

import runpy
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd

import hunt_rs

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "credit_risk.py"


def test_the_query_the_model_and_the_segment_table_agree(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(tmp_path)])
    later_loans = runpy.run_path(str(EXAMPLE))["later_loans"]
    assert "rate is the observed rate of default" in capsys.readouterr().out
    assert (tmp_path / "policy.png").read_bytes().startswith(b"\x89PNG")

    with closing(sqlite3.connect(":memory:")) as connection:
        later_loans.to_sql("applications", connection, index=False)
        scored = pd.read_sql((tmp_path / "policy.sql").read_text(encoding="utf-8"), connection)
    tree = hunt_rs.load(tmp_path / "policy.json")
    assert (tree.root.feature, tree.root.threshold) == ("late_payments", 1)
    assert scored["prediction"].tolist() == tree.predict(later_loans).tolist()
    assert set(scored["prediction"]) == {"default", "repaid"}

    segments = pd.read_csv(tmp_path / "segments.csv", index_col="leaf")
    rates = (scored["outcome"] == "default").groupby(scored["leaf"]).mean()
    assert (segments["rate"] - rates).abs().max(skipna=False) < 1e-12
    assert scored["leaf"].map(segments["prediction"]).tolist() == scored["prediction"].tolist()
