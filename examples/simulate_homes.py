"""Writes simulated_homes.csv: prices in thousands, and three estimates of each. No home is real."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

random = np.random.default_rng(0)


def simulate(rows):
    homes = pd.DataFrame(
        {
            "area": random.lognormal(4.4, 0.35, rows).round().astype(int),
            "distance": random.uniform(0, 20, rows).round(1),
            "kind": random.choice(["flat", "house"], rows, p=[0.6, 0.4]),
        }
    )
    # Near the centre, the street matters, and no column of the table names it.
    street = random.normal(0, 45, rows) * (homes["distance"] < 6)
    # So does a house's garden.
    garden = random.exponential(40, rows) * (homes["kind"] == "house")
    return homes, 60 + 3 * homes["area"] - 4 * homes["distance"] + street, garden


def noise(size, rows):
    return random.normal(0, size, rows)


# A model that another team trained on houses alone, with the size of each garden among its inputs.
homes, building, garden = simulate(6000)
houses = homes[["area", "distance"]].assign(garden=garden)[homes["kind"] == "house"]
model = HistGradientBoostingRegressor(random_state=0).fit(houses, (building + garden)[houses.index])

homes, building, garden = simulate(1500)
is_flat, is_central = homes["kind"] == "flat", homes["distance"] < 6
# The appraisers' rule of thumb knows nothing of streets or gardens.
homes["formula"] = 60 + 3 * homes["area"] - 4 * homes["distance"] + 40 * ~is_flat
# A vendor has surveyed the centre street by street, and guesses beyond it.
homes["vendor"] = building + garden + noise(np.where(is_central, 8, 45), 1500)
# Flats have no garden on record, so that team fills one in at random.
known = garden.where(~is_flat, random.exponential(40, 1500))
homes["house_model"] = model.predict(homes[["area", "distance"]].assign(garden=known))
homes["price"] = building + garden + noise(8, 1500)

estimates = dict.fromkeys(["formula", "vendor", "house_model", "price"], int)
table = homes.round(dict.fromkeys(estimates, 0)).astype(estimates)
table.to_csv(Path(__file__).with_name("simulated_homes.csv"), index=False)
