"""Combine three models on a small simulated table, and say how far to trust the result.

python examples/combine_an_ensemble.py [REPORT.html]
"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from combiner import Combiner
from combiner.report import write_report

table = pd.read_csv(Path(__file__).with_name("simulated_flats.csv"))
X, y = table.drop(columns="rent"), table["rent"]

members = ["ridge", "knn", ("forest", RandomForestRegressor(50, min_samples_leaf=3))]
model = Combiner(members, random_state=0).fit(X[:-5], y[:-5])

print("Held-out errors on a simulated table of rents:\n")
print(model.leaderboard().round(3).to_string(), end="\n\n")
print("Five new flats, with 90% intervals:\n")
print(model.predict_table(X[-5:], weights=True).assign(actual=y[-5:]).round(2).to_string())

for report in map(Path, sys.argv[1:]):
    report.parent.mkdir(parents=True, exist_ok=True)
    write_report(model, report, target="rent")
    print(f"\nOpen {report} to see who is trusted where.")
