"""Write format-1.combiner and its predictions, from simulated data, here or in a given folder.

The committed pair stands for the files that users have saved. Never write it again to make a test
pass: add a migration in `combiner.io.stored.manifest`.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import combiner

folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
random = np.random.default_rng(1)
X = pd.DataFrame(random.normal(size=(130, 2)).round(3), columns=["size", "age"])
X["town"] = random.choice(["north", "south", "west"], len(X))
X["sold"] = pd.date_range("2024-01-01", periods=len(X), freq="5D")
y = X["size"] + 2 * (X["age"] > 0) + (X["town"] == "west") + random.normal(0, 0.2, len(X))
X.loc[::9, "age"] = np.nan

# No scikit-learn tree is among them: its layout changes between releases, which is not our format.
members = ["ridge", "knn", combiner.make_model("random_boosting", max_trees=20)]
model = combiner.Combiner(members, random_state=0).fit(X[:120], y[:120])
combiner.save(model, folder / "format-1.combiner", {"data": "simulated"})
fresh = X[120:]
fresh.join(model.predict_table(fresh, weights=True)).to_csv(folder / "format-1.csv", index=False)
