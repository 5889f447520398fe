"""The chart of fit speedups in docs/benchmarks.md."""

from matplotlib import rc_context
from matplotlib.figure import Figure


def save_chart(speedups, path):
    """`speedups` maps a workload to its speedup over scikit-learn."""
    figure = Figure(figsize=(8, 0.8 + 0.25 * len(speedups)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(speedups), list(speedups.values()), color="#0072B2")
    axes.bar_label(bars, fmt="{:.0f}x", padding=3)
    axes.margins(x=0.08, y=0.01)
    axes.invert_yaxis()
    axes.set_xticks([])
    axes.set_title("Speedup of fit over scikit-learn", loc="left")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "hunt_rs"}):
        figure.savefig(path, metadata={"Date": None})
