"""Writes simulated_flats.csv. No flat in it is real."""

from pathlib import Path

import numpy as np
import pandas as pd

random, rows = np.random.default_rng(0), 600
area = random.lognormal(4.1, 0.35, rows).round()
distance = random.uniform(0, 15, rows).round(1)
age = random.integers(0, 100, rows)
kind = random.choice(["block", "house", "loft"], rows, p=[0.6, 0.3, 0.1])

# Far out, rent follows the area. Near the centre, old buildings and lofts fetch a premium.
premium = np.exp(-distance / 3) * (500 + 700 * (age > 70) + 600 * (kind == "loft"))
rent = 150 + 9 * area - 1.5 * age + premium + random.normal(0, 25 + 0.12 * premium)
known_age = pd.Series(age, dtype="Int64").mask(random.random(rows) < 0.04)

columns = {"area": area.astype(int), "distance": distance, "age": known_age, "kind": kind}
table = pd.DataFrame(columns).assign(rent=rent.round().astype(int))
table.to_csv(Path(__file__).with_name("simulated_flats.csv"), index=False)
