"""A simulated stand-in for the catalyst experiment in Demut's talk, whose data is not public.

Only the design is the talk's: 2 discrete and 11 continuous variables, and 7 generations of 92
rows, the last for testing. The yields are invented and say nothing about real catalysts.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from combiner.registry import make_model
from combiner.simulation.splits import Dataset
from combiner.typing import Array

GENERATIONS, POPULATION, CONTINUOUS = 7, 92, 11
SUPPORTS, PREPARATIONS = np.array(["A", "B", "C"]), np.array(["dry", "wet"])
NETWORK_SIZES = (2, 8, 24)


def catalyst(random: Generator) -> Dataset:
    """Simulated yields from an evolutionary search, with RBF networks fitted in each cluster."""
    clusters = len(SUPPORTS) * len(PREPARATIONS)
    # Each cluster has a peak of its own, near a common one. A few variables matter most.
    peaks = random.uniform(0.3, 0.7, CONTINUOUS) + random.normal(0, 0.15, (clusters, CONTINUOUS))
    heights = random.uniform(55, 85, clusters)
    sharpness = 6 * 0.6 ** random.permutation(CONTINUOUS)

    def true_yield(cluster: Array, x: Array) -> Array:
        return np.asarray(heights[cluster] * np.exp(-((x - peaks[cluster]) ** 2) @ sharpness))

    cluster = random.integers(clusters, size=POPULATION)
    x = random.uniform(size=(POPULATION, CONTINUOUS))
    y = true_yield(cluster, x) + random.normal(0, 2, POPULATION)
    for _ in range(GENERATIONS - 1):
        new_cluster, new_x = _breed(random, cluster, x, y, clusters)
        cluster, x = np.append(cluster, new_cluster), np.vstack([x, new_x])
        y = np.append(y, true_yield(new_cluster, new_x) + random.normal(0, 2, POPULATION))

    support, preparation = np.divmod(cluster, len(PREPARATIONS))
    table = pd.DataFrame(
        {"support": SUPPORTS[support], "preparation": PREPARATIONS[preparation]}
        | {f"x{j + 1}": column for j, column in enumerate(x.T)}
    )
    seed = int(random.integers(2**31))
    return Dataset(
        X=table,
        y=y,
        truth=true_yield(cluster, x),
        test=np.arange(len(y) - POPULATION, len(y)),
        regions=cluster,
        estimators=[(f"rbf-{size}", _networks(size, seed)) for size in NETWORK_SIZES],
    )


def _networks(size: int, seed: int) -> Any:
    network = make_model("rbf", n_centres=size, random_state=seed)
    return make_model("clustered", estimator=network, columns=["support", "preparation"])


def _breed(
    random: Generator, cluster: Array, x: Array, y: Array, clusters: int
) -> tuple[Array, Array]:
    """Cross the winners of small tournaments, and mutate the children."""
    entrants = random.integers(len(y), size=(2, POPULATION, 3))
    mother, father = np.take_along_axis(entrants, y[entrants].argmax(2)[..., None], 2)[..., 0]
    genes = np.where(random.random((POPULATION, CONTINUOUS)) < 0.5, x[mother], x[father])
    moved = random.random(POPULATION) < 0.3
    return (
        np.where(moved, random.integers(clusters, size=POPULATION), cluster[mother]),
        np.clip(genes + random.normal(0, 0.08, genes.shape), 0, 1),
    )
