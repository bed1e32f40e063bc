"""What the benchmarks share: reading a folder of tables, timing, and printing a result."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import pandas as pd

Result = TypeVar("Result")


def tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    """Yield the name, features and target of each CSV table that ends in a `target` column."""
    for path in sorted([*folder.glob("*.csv"), *folder.glob("*.csv.gz")]):
        table = pd.read_csv(path)
        if table.columns[-1] == "target":
            yield path.name.split(".")[0], table.iloc[:, :-1], table["target"].astype(float)


def timed(call: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """Return the call's result and its least CPU time in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = call()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def print_markdown(table: pd.DataFrame) -> None:
    """Print a table, with its index, as the docs show it."""
    table = table.reset_index()
    rows = [list(table.columns), ["---"] * table.shape[1], *table.itertuples(index=False)]
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|")
