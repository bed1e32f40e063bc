"""Each case runs twice: in Python, and on the command line through files."""

import io
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import combiner
from combiner.cli import main
from combiner.simulation.verdicts import say_verdict

MEMBERS = ("ridge", "knn", "tree")


@dataclass
class Answer:
    table: pd.DataFrame
    warnings: list

    def coverage(self, y):
        return np.mean(
            (self.table["lower"] <= np.asarray(y)) & (np.asarray(y) <= self.table["upper"])
        )

    def rmse(self, y):
        return np.sqrt(np.mean((self.table["prediction"] - np.asarray(y)) ** 2))


class InPython:
    def __init__(self, folder, X, y, members=MEMBERS, columns=()):
        listed = [*(members or ()), *map(combiner.Column, columns)] or None
        with warnings.catch_warnings(record=True, action="always") as caught:
            self.model = combiner.Combiner(listed, random_state=0).fit(X, y)
        self.said = " ".join([*(str(w.message) for w in caught), say_verdict(self.model)])

    def predict(self, X):
        X = X.reset_index(drop=True)
        with warnings.catch_warnings(record=True, action="always") as caught:
            table = self.model.predict_table(X, weights=True)
        lines = self.model.diagnose(X)
        notes = (
            (lines["column"].map(str) + ": " + lines["problem"])
            .groupby(lines["row"])
            .agg("; ".join)
        )
        return Answer(
            table.assign(notes=notes).fillna({"notes": ""}), [str(w.message) for w in caught]
        )


class OnTheCommandLine:
    def __init__(self, folder, X, y, members=MEMBERS, columns=()):
        self.path = str(folder / f"model{len(list(folder.iterdir()))}")
        options = [f"--models={name}" for name in members or ()]
        options += [f"--prediction-columns={name}" for name in columns]
        result = self.run(["fit", "-", "--target", "y", "-o", self.path, *options], X.assign(y=y))
        self.model, self.said = combiner.load(self.path), result.output

    def run(self, arguments, table):
        result = CliRunner().invoke(main, arguments, input=table.to_csv(index=False))
        assert result.exit_code == 0, result.output
        return result

    def predict(self, X):
        result = self.run(["predict", self.path, "-", "--weights", "--notes"], X)
        table = pd.read_csv(io.StringIO(result.stdout), dtype={"notes": str}).fillna({"notes": ""})
        return Answer(table, [n for n in result.stderr.splitlines() if n.startswith("Note: ")])


@pytest.fixture(params=[InPython, OnTheCommandLine])
def fit(request, tmp_path):
    return lambda *arguments, **options: request.param(tmp_path, *arguments, **options)


@pytest.fixture
def flats():
    """Simulated flats: 600 to learn from, and 1,000 more."""
    random, rows = np.random.default_rng(0), 1600
    X = pd.DataFrame(
        {
            "area": random.uniform(400, 1600, rows).round(1),
            "age": random.uniform(0, 80, rows).round(1),
            "town": random.choice([f"town {letter}" for letter in "abcdefghijkl"], rows),
            "lift": random.choice(["yes", "no"], rows),
        }
    )
    X["rooms"] = (X["area"] / 300 + random.normal(0, 0.7, rows)).round().clip(1)
    place = 15 * (X["town"].str[-1].map(ord) * 7 % 12 - 5.5)
    y = (
        150
        + 0.3 * X["area"]
        - X["age"]
        + place
        + 60 * (X["lift"] == "yes")
        + random.normal(0, 15, rows)
    )
    return X[:600], y[:600].round(2), X[600:], y[600:].round(2)
