"""What the benchmarks share: reading or simulating tables, timing, and printing a result."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

Result = TypeVar("Result")
COMBINER = [sys.executable, "-m", "combiner.cli"]


def tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    """Yield the name, features and target of each CSV table that ends in a `target` column."""
    for path in sorted([*folder.glob("*.csv"), *folder.glob("*.csv.gz")]):
        table = pd.read_csv(path)
        if table.columns[-1] == "target":
            yield path.name.split(".")[0], table.iloc[:, :-1], table["target"].astype(float)


def simulated(rows, features, members=0, seed=0):
    """Return features x0, x1, ... and members' predictions m0, m1, ..., each good in a region."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features))
    truth = x[:, 0] * x[:, 1] + 2 * np.sin(x[:, 2]) + x[:, 3:8].sum(axis=1) / 2
    table = pd.DataFrame(x).add_prefix("x")
    noise = random.normal(size=(rows, members)) * np.exp(
        np.tanh(x[:, np.arange(members) % features])
    )
    columns = pd.DataFrame(truth[:, None] + noise).add_prefix("m")
    return table.join(columns), truth + random.normal(0, 0.5, rows)


def warm_up(model):
    """Load the compiled kernels, so that no timing includes that."""
    table, y = simulated(100, 3)
    model.fit(table, y).predict_table(table)


def run_command(command, folder):
    """Return a command's wall seconds and peak megabytes. A small parent keeps the peak its own."""
    watch = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    seconds, peak = subprocess.check_output(
        [sys.executable, "-c", watch, *command], cwd=folder
    ).split()
    return round(float(seconds), 2), int(peak) // 1024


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
