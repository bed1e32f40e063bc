"""What `Combiner()` costs on 3,000 rows with a text column, beside simpler things on one thread.

python examples/benchmarks/cost.py [TABLE.csv ...] [--million]

A table ends in its target. Without any, a simulated one is used.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import COMBINER, print_markdown, run_command, simulated, timed, warm_up
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

import combiner

ROWS = 3000
IMPORTS = [sys.executable, "-c", "import pandas, sklearn.ensemble, numba"]


def with_text_column(rows):
    table, y = simulated(rows, 10)
    town = np.random.default_rng(1).integers(8, size=rows)
    return table.round(4).assign(town=[f"town {number}" for number in town], y=y + np.sin(town))


def one_row(model, X):
    """Return the median milliseconds over a hundred different rows."""
    rows = [X[row : row + 1] for row in range(100)]
    return 1000 * np.median([timed(lambda row=row: model.predict(row), 3)[1] for row in rows])


def costs(table, million):
    table = table.sample(frac=1, random_state=0, ignore_index=True)
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    typed = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    model, fit = timed(lambda: combiner.Combiner(random_state=0).fit(X[:ROWS], y[:ROWS]))
    forest = timed(lambda: RandomForestRegressor().fit(pd.get_dummies(X[:ROWS]), y[:ROWS]))[1]
    booster = LGBMRegressor(n_jobs=1, verbose=-1).fit(typed[:ROWS], y[:ROWS])
    record = {
        "Test RMSE": np.sqrt(np.mean((model.predict(X[ROWS:]) - y[ROWS:]) ** 2)),
        "Fit, s": fit,
        "A forest's fit, s": forest,
        "One row, ms": one_row(model, X[ROWS:]),
        "LightGBM's, ms": one_row(booster, typed[ROWS:]),
    }
    with TemporaryDirectory() as folder:
        combiner.save(model, Path(folder, "model"))
        record["File, MB"] = Path(folder, "model").stat().st_size / 1e6
        predict = [*COMBINER, "predict", "model", "rows.csv", "-o", "out.csv"]
        X[ROWS : ROWS + 100].to_csv(Path(folder, "rows.csv"), index=False)
        runs = [[run_command(line, folder)[0] for line in (predict, IMPORTS)] for _ in range(5)]
        record["Command on 100 rows, s"], record["The imports, s"] = np.min(runs, axis=0)
        if million:
            X.sample(10**6, replace=True).to_csv(Path(folder, "rows.csv"), index=False)
            record["On a million rows, s"] = run_command(predict, folder)[0]
    return {name: float(f"{value:.3g}") for name, value in record.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--million", action="store_true", help="also predict a million rows")
    given = parser.parse_args()
    tables = {path.name.split(".")[0]: pd.read_csv(path) for path in given.tables}
    with threadpool_limits(1):
        warm_up(combiner.Combiner(random_state=0))
        records = {
            name: costs(table, given.million)
            for name, table in (tables or {"simulated": with_text_column(2 * ROWS)}).items()
        }
    print_markdown(pd.DataFrame(records).T.rename_axis("Table"))
