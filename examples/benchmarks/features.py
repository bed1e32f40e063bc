"""The time of each feature, in Python and as a command, on simulated tables of two sizes.

python examples/benchmarks/features.py [python] [commands]

Each model is fitted on so many rows with ten features and five `Column` members, and is then asked
about as many. The forecasts come in steps of 30 rows.
"""

import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import COMBINER, print_markdown, run_command, simulated, timed
from scipy import sparse
from threadpoolctl import threadpool_limits

from combiner import Column, Combiner

SIZES = [300, 30_000]
MEMBERS = [f"m{number}" for number in range(5)]
LOSSES = ["absolute_error", "squared_log_error", "absolute_percentage_error", "poisson"]


def earlier_and_later(rows):
    """Return two tables that end in a positive target, the second being later in time."""
    table, y = simulated(2 * rows, 10, len(MEMBERS))
    table = table.assign(step=np.arange(2 * rows) // 30, y=np.exp(y / 4))
    table[MEMBERS] = np.exp(table[MEMBERS] / 4)
    return table[:rows], table[rows:]


def in_python(rows):
    earlier, later = earlier_and_later(rows)
    X, X_new = (table.drop(columns=["step", "y"]) for table in (earlier, later))
    make = partial(Combiner, [Column(name) for name in MEMBERS], random_state=0)
    blank, model, stream = X_new.assign(x0=np.nan), make(), make(time="step")
    calls = {
        "`fit`": partial(model.fit, X, earlier.y),
        "`predict`": partial(model.predict, X_new),
        "`predict_interval`": partial(model.predict_interval, X_new),
        "99 quantiles": partial(model.predict_quantiles, X_new, np.arange(1, 100) / 100),
        "`predict_table`": partial(model.predict_table, X_new),
        "`predict_table`, one column blank": partial(model.predict_table, blank),
        "`diagnose`, one column blank": partial(model.diagnose, blank),
        "`evaluate`": partial(model.evaluate, X_new, later.y),
        "`regions`": model.regions,
        "`fit` with `time`": partial(stream.fit, earlier.drop(columns="y"), earlier.y),
        "`update`": partial(stream.update, later.drop(columns="y"), later.y),
    }
    for loss in LOSSES:
        judged = make(loss=loss)
        calls[f"`fit`, `{loss}`"] = partial(judged.fit, X, earlier.y)
        calls[f"`predict`, `{loss}`"] = partial(judged.predict, X_new)
    words = sparse.random_array((rows, 10 * rows), density=3 / rows, format="csr", rng=0)
    wide = Combiner(["ridge", "knn"], random_state=0)
    calls["`fit`, sparse"] = partial(wide.fit, words, words @ np.sin(np.arange(10 * rows)))
    calls["`predict`, sparse"] = partial(wide.predict, words)
    return {
        name: round(1000 * timed(call, 1 if "fit" in name or "update" in name else 3)[1], 1)
        for name, call in calls.items()
    }


def python():
    in_python(150)  # Loads the compiled kernels.
    return {f"{rows:,} rows, ms": in_python(rows) for rows in SIZES}


def as_commands(rows):
    earlier, later = earlier_and_later(rows)
    fit = f"fit earlier.csv --target y --prediction-columns {','.join(MEMBERS)}"
    lines = [
        f"{fit} --ignore step -o model",
        f"{fit} --ignore step --loss poisson -o counts",
        f"{fit} --time step -o stream",
        "predict model later.csv -o out.csv",
        "predict model later.csv --quantiles 0.1,0.5,0.9 --above 2 -o out.csv",
        "predict counts later.csv -o out.csv",
        "predict model blank.csv --notes -o out.csv",
        "evaluate model later.csv",
        "update stream later.csv",
    ]
    with TemporaryDirectory() as folder:
        tables = {"earlier": earlier, "later": later, "blank": later.assign(x0=np.nan)}
        for name, table in tables.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        return {
            f"`{line.replace(fit, 'fit ...')}`": run_command([*COMBINER, *line.split()], folder)[0]
            for line in lines
        }


def commands():
    return {f"{rows:,} rows, s": as_commands(rows) for rows in SIZES}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (python, commands)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            print_markdown(pd.DataFrame(parts[name]()).rename_axis("Job"))
            print(flush=True)
