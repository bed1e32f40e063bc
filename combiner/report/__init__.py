"""One self-contained HTML page about a fitted `Combiner` or a comparison, and its plots.

A model's plots show its held-out rows, and a comparison's show its test rows. Each plotting
function returns the Matplotlib axes that it drew on.
"""

from combiner.report.page import write_report
from combiner.report.quality_plots import plot_coverage, plot_errors, plot_leaderboard
from combiner.report.time_plots import plot_coverage_over_time, plot_weights_over_time
from combiner.report.trust_plots import plot_trust_map, plot_weights

__all__ = [
    "plot_coverage",
    "plot_coverage_over_time",
    "plot_errors",
    "plot_leaderboard",
    "plot_trust_map",
    "plot_weights",
    "plot_weights_over_time",
    "write_report",
]
