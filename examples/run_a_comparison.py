"""Find out whether weighting per row helps, on simulated data, and write a report.

python examples/run_a_comparison.py [REPORT.html]
"""

import sys

from sklearn.datasets import make_friedman1

import combiner
from combiner.report import write_report

X, y = make_friedman1(n_samples=500, noise=0.5, random_state=0)

comparison = combiner.compare(
    X,
    y,
    estimators=["ridge", "knn", "tree"],
    rules=["auto", "mean", "dws"],
    splits=5,
    random_state=0,
)
print(comparison)

path = sys.argv[1] if len(sys.argv) > 1 else "comparison.html"
write_report(comparison, path)
print(f"\nThe report is in {path}.")
