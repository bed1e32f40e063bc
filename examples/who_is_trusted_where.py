"""Combine three estimates of simulated house prices, and say in words where each is the best.

python examples/who_is_trusted_where.py [REPORT.html]
"""

import sys
from pathlib import Path

import pandas as pd

from combiner import Column, Combiner
from combiner.report import write_report

homes = pd.read_csv(Path(__file__).with_name("simulated_homes.csv"))
X, y = homes.drop(columns="price"), homes["price"]

members = [Column("formula"), Column("vendor"), Column("house_model")]
model = Combiner(members, random_state=0).fit(X[:-5], y[:-5])

print("Who is trusted where, on simulated homes:\n")
print(model.regions().round(2).to_string(index=False), end="\n\n")
print("Held-out errors:\n")
print(model.leaderboard()[["rmse", "gain"]].round(2).to_string(), end="\n\n")
print("Five new homes, with 90% intervals:\n")
print(model.predict_table(X[-5:], weights=True).assign(actual=y[-5:]).round(2).to_string())

for report in map(Path, sys.argv[1:]):
    report.parent.mkdir(parents=True, exist_ok=True)
    write_report(model, report, target="price")
    print(f"\nOpen {report} for the whole report.")
