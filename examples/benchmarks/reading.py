"""Time the table reader against pandas, which is told the dialect, on a million simulated rows."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import timed

from combiner.io.reader import read_table

ROWS = 1_000_000
DIALECTS = {"commas": {}, "semicolons and decimal commas": {"sep": ";", "decimal": ","}}

random = np.random.default_rng(0)
table = pd.DataFrame(random.normal(0, 100, (ROWS, 8)).round(3)).add_prefix("x")
table.loc[::50, "x0"] = np.nan
table["town"] = random.choice(["Brno", "Linz", "Graz"], ROWS)
table["day"] = pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 1000, ROWS), "D")

print("| File | `read_table` | `pandas.read_csv` |\n| --- | --- | --- |")
with TemporaryDirectory() as folder:
    path = Path(folder, "table.csv")
    for name, dialect in DIALECTS.items():
        table.to_csv(path, index=False, **dialect)
        readers = (
            partial(read_table, path),
            partial(pd.read_csv, path, parse_dates=["day"], **dialect),
        )
        ours, theirs = (timed(read, repeats=5)[1] for read in readers)
        print(f"| {name} | {ours:.2f} s | {theirs:.2f} s |")
