"""Write model files into a folder, each beside its answers on some simulated rows.

    python tests/io/saved/write.py FOLDER

The committed folders were written on Python 3.11 with scikit-learn 1.9, and format-1 by commit
962bcd6. Each stands for the files that users have saved: never write it again to make a test pass,
but add an upgrade.
"""

import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.frozen import FrozenEstimator

import combiner
from combiner import Column, Combiner, make_model
from combiner.conformal import InductiveConformalRegressor

warnings.simplefilter("ignore")
folder, random, rows = Path(sys.argv[1]), np.random.default_rng(1), 70
folder.mkdir(parents=True, exist_ok=True)
table = pd.DataFrame(random.normal(size=(rows, 2)).round(3), columns=["size", "age"])
numbers = table.copy()
table["town"] = random.choice(["north", "south", "west"], rows)
table["sold"] = random.permutation(pd.date_range("2024-01-01", periods=rows, freq="5D"))
y = np.exp(table["size"]) + 2 * (table["age"] > 0) + (table["town"] == "west")
y += random.uniform(0, 0.5, rows)
table.loc[::9, "age"] = np.nan


def write_answers(name, model, X):
    fresh = X[60:]
    if isinstance(model, Combiner):
        answers = model.predict_table(fresh, weights=True)
    else:
        answers = pd.DataFrame(model.predict_interval(fresh, 0.8), fresh.index, ["lower", "upper"])
        answers.insert(0, "prediction", model.predict(fresh))
    pd.DataFrame(fresh).join(answers.set_axis(fresh.index)).to_csv(
        folder / f"{name}.csv", index=False
    )


def write(name, model, X, y=y):
    combiner.save(model.fit(X[:60], y[:60]), folder / f"{name}.combiner", {"data": "simulated"})
    write_answers(name, model, X)


write("default-pool", Combiner(random_state=0), table)

own = [
    ensemble.RandomForestRegressor(4),
    ensemble.GradientBoostingRegressor(n_estimators=6),
    ensemble.HistGradientBoostingRegressor(max_iter=6, min_samples_leaf=4),
    ("frozen", FrozenEstimator(ensemble.ExtraTreesRegressor(2).fit(-numbers, y))),
    Column("guess"),
]
guessed = numbers.assign(guess=(y + random.normal(size=rows)).round(2))
write("own-trees", Combiner(own, rule="dw", random_state=0), guessed)

members = ["gp", "tree", "add_del_linear", make_model("game", max_layers=2)]
scores = ["local_error", "cnk", "dens", "mahalanobis", "posterior_std", "conformal_width"]
write("estimators", Combiner(members, reliability=scores, cv=3, random_state=0), table)

conformal = InductiveConformalRegressor("tree", reliability="local_error", random_state=0)
write("conformal", conformal, table)

counts = Combiner(["ridge", "extra_trees"], loss="poisson", bounds=(0, None), random_state=0)
write("counts", counts, table, y.round())

write("texts", Combiner(["ridge"], random_state=0), ("in the " + table["town"]).rename("text"))

in_time = guessed.assign(step=np.arange(rows))
stream = Combiner([Column("guess"), "ridge"], time="step", random_state=0)
stream.fit(in_time[:45], y[:45]).update(in_time[45:60], y[45:60])
combiner.save(stream, folder / "stream.combiner")
write_answers("stream", stream, in_time)

options = ["--target", "y", "--models", "ridge,tree", "--rule", "local_stacking"]
subprocess.run(
    [sys.executable, "-m", "combiner.cli", "fit", "-", *options, "-o", folder / "command.combiner"],
    input=table.assign(y=y)[:60].to_csv(index=False, sep=";", decimal=",").encode(),
    capture_output=True,
    check=True,
)
write_answers("command", combiner.load(folder / "command.combiner"), table)
