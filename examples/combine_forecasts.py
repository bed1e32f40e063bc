"""Follow two simulated forecasters day by day, as one of them goes wrong in the east.

python examples/combine_forecasts.py
"""

import numpy as np
import pandas as pd

from combiner import Column, Combiner

random = np.random.default_rng(0)
days = pd.date_range("2025-01-01", periods=181)
table = pd.merge(pd.Series(days, name="day"), pd.Series(["east", "west"], name="region"), "cross")
table = table.merge(pd.Series(range(0, 24, 6), name="hour"), "cross")
truth = 50 + table["hour"] + random.normal(0, 5, len(table))
is_broken = (table["region"] == "east") & (table["day"] >= days[80])
table["vendor"] = truth + random.normal(0, np.where(is_broken, 8, 1))
table["in_house"] = truth + random.normal(0, 3, len(table))
load = truth + random.normal(0, 0.5, len(table))

known = table["day"] < days[60]
model = Combiner([Column("vendor"), Column("in_house")], time="day", random_state=0)
model.fit(table[known], load[known])

forecasts = []
for day in days[60:]:
    today = table["day"] == day
    forecasts.append(model.predict_table(table[today], weights=True))
    model.update(table[today], load[today])  # once the day's actuals have come

said = pd.concat(forecasts).join(table)
month = said["day"].dt.strftime("%Y-%m")
print("The vendor's mean weight. Its forecasts for the east broke on 22 March.\n")
print(said.pivot_table("weight_vendor", month, "region").round(2), end="\n\n")
print(model.leaderboard()[["rmse", "mae", "gain"]].round(2))
