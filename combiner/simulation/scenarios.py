"""Simulated problems whose truth is known. Each is a function from a random generator to data."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.model_selection import TimeSeriesSplit

from combiner.members import Column
from combiner.simulation.catalyst import catalyst
from combiner.simulation.splits import Dataset
from combiner.typing import Array

Scenario: TypeAlias = Callable[[Generator], Dataset]

TEST_ROWS = 1000
MEMBERS = ("ridge", "knn", "tree")


def regional_experts(random: Generator, rows: int = 1000) -> Dataset:
    """Three experts, each accurate in its own third of the plane of x1 and x2."""
    x = random.uniform(-1, 1, (rows + TEST_ROWS, 5))
    truth = 3 * np.sin(3 * x[:, 0]) * x[:, 1] + 2 * x[:, 2] + np.cos(4 * x[:, 3])
    sector = (3 * (np.arctan2(x[:, 1], x[:, 0]) / (2 * np.pi) % 1)).astype(int)
    experts = {
        name: truth + random.normal(0, np.where(sector == home, 0.2, 1.5))
        for home, name in enumerate(["north", "west", "south"])
    }
    return _dataset(x, truth, random.normal(0, 0.3, len(x)), rows, experts, regions=sector)


def varying_noise(random: Generator, rows: int = 600) -> Dataset:
    """The noise grows twentyfold along x1, so flexible members suit one end and stiff the other."""
    x = random.uniform(-1, 1, (rows + TEST_ROWS, 3))
    noise = random.normal(0, 0.1 * 20 ** ((x[:, 0] + 1) / 2))
    return _dataset(x, _waves(x), noise, rows, regions=np.digitize(x[:, 0], [-0.5, 0, 0.5]))


def extrapolation(random: Generator, rows: int = 600) -> Dataset:
    """Training rows thin out away from the centre, and test rows spread twice as far."""
    x = random.normal(0, 0.6, (rows + TEST_ROWS, 3))
    x[rows:] *= 2
    rings = np.digitize(np.linalg.norm(x, axis=1), [0.75, 1.5, 2.25])
    return _dataset(x, _waves(x), random.normal(0, 0.2, len(x)), rows, regions=rings)


def drift(random: Generator, rows: int = 800) -> Dataset:
    """One expert decays with time while another improves, and the test rows come last."""
    x = random.uniform(-1, 1, (rows + rows // 4, 3))
    time, truth = np.linspace(0, 1, len(x)), _waves(x)
    columns = {
        "old": truth + random.normal(0, 0.2 + 1.3 * time),
        "new": truth + random.normal(0, 1.5 - 1.3 * time),
    }
    data = _dataset(x, truth, random.normal(0, 0.3, len(x)), rows, columns, cv=TimeSeriesSplit(5))
    data.X = pd.DataFrame(data.X).assign(time=time)
    return data


def regional_switch(random: Generator, steps: int = 150, stations: int = 12) -> Dataset:
    """Two forecasters of many stations trade places in the east only, during the test."""
    step, station = np.divmod(np.arange(steps * stations), stations)
    east, weather = np.linspace(-1, 1, stations)[station], random.normal(size=len(step))
    truth = 2 * weather + east + np.sin(step / 9)
    switched = (east > 0) & (step >= 0.6 * steps)
    table = pd.DataFrame({"step": step, "east": east, "weather": weather})
    for name, is_good in (("old", ~switched), ("new", switched)):
        table[name] = truth + random.normal(0, np.where(is_good, 0.2, 1.5))
    return Dataset(
        X=table,
        y=truth + random.normal(0, 0.3, len(step)),
        truth=truth,
        test=step >= steps / 2,
        regions=switched,
        estimators=[Column("old"), Column("new")],
        time="step",
    )


def collinear(random: Generator, rows: int = 100) -> Dataset:
    """After Tokmakova and Strijov: three true columns, two near-copies of each, and 11 idle."""
    x = random.normal(size=(rows + TEST_ROWS, 20))
    true = [2, 4, 5]
    x[:, 14:] = np.repeat(x[:, true], 2, axis=1) + random.normal(0, 0.05, (len(x), 6))
    truth, noise = 0.3 * x[:, true].sum(axis=1) + 0.5, random.uniform(-0.5, 0.5, len(x))
    return _dataset(x, truth, noise, rows, estimators=["ridge", "add_del_linear", "knn"])


def heavy_tails(random: Generator, rows: int = 600) -> Dataset:
    """Linear on one side and wavy on the other, under Student's noise of 2.5 degrees of freedom."""
    x = random.uniform(-1, 1, (rows + TEST_ROWS, 3))
    truth = 2 * x[:, 1] + x[:, 2] + 2 * np.maximum(x[:, 0], 0) * np.sin(6 * x[:, 1])
    return _dataset(x, truth, 0.3 * random.standard_t(2.5, len(x)), rows, regions=x[:, 0] > 0)


def null(random: Generator, rows: int = 400) -> Dataset:
    """A linear truth under even noise: ridge is best everywhere, so locality cannot help."""
    x = random.normal(size=(rows + TEST_ROWS, 5))
    return _dataset(x, x @ [1, -0.5, 0.5, 0.25, 0], random.normal(size=len(x)), rows)


SCENARIOS: dict[str, Scenario] = {
    "regional_experts": regional_experts,
    "varying_noise": varying_noise,
    "extrapolation": extrapolation,
    "drift": drift,
    "regional_switch": regional_switch,
    "collinear": collinear,
    "heavy_tails": heavy_tails,
    "null": null,
    "catalyst": catalyst,
}


def draw_scenario(scenario: str | Scenario, count: int, seed: int) -> tuple[list[Dataset], str]:
    """Return independent draws, and a phrase that says what they are."""
    function = SCENARIOS.get(scenario) if isinstance(scenario, str) else scenario
    if not callable(function):
        raise ValueError(f"No scenario is named {scenario!r}. Choose from: {', '.join(SCENARIOS)}.")
    datasets = [function(random) for random in np.random.default_rng(seed).spawn(count)]
    if not all(isinstance(data, Dataset) for data in datasets):
        raise TypeError("A scenario must return a combiner.simulation.Dataset.")
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return datasets, f"draws of simulated data from the scenario {name!r}"


def _waves(x: Array) -> Array:
    return np.asarray(2 * x[:, 0] + x[:, 1] + np.sin(4 * x[:, 1]) * np.cos(2 * x[:, 2]))


def _dataset(
    x: Array,
    truth: Array,
    noise: Array,
    rows: int,
    experts: dict[str, Array] | None = None,
    **settings: Any,
) -> Dataset:
    """Name the columns, and test on all but the first `rows`. Experts stand in columns."""
    table = pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(x.shape[1])])
    settings.setdefault("estimators", [Column(name) for name in experts] if experts else MEMBERS)
    test = np.arange(rows, len(x))
    return Dataset(
        X=table.assign(**(experts or {})), y=truth + noise, truth=truth, test=test, **settings
    )
