"""Finds targets so far from the rest that they must be slips, before any member sees them."""

import numpy as np
import pandas as pd

from combiner.columns import as_numbers
from combiner.encoding import Encoding
from combiner.kernels.neighbours import Neighbours
from combiner.kernels.quick_model import QuickModel
from combiner.typing import Array, Table

FEWEST_ROWS = 20
MOST_WILD = 0.02  # of the rows
FAR = 20  # times the distance from the median that all the other rows stay near
LEAST_GAP = 4
CHANCE = 0.002
MAX_ROWS, MAX_FEATURES = 5000, 200


def wild_targets(X: Table, y: Array, given: list[int]) -> Array:
    """Return the positions of targets that neither their own tail nor any model would expect.

    `given` holds the positions of the members' predictions in X.
    """
    centre = np.median(y)
    suspects = _beyond_the_tail(np.abs(y - centre))
    if not len(suspects):
        return suspects
    guesses = _guesses(X, y, suspects, given) - centre
    with np.errstate(invalid="ignore"):
        was_expected = (guesses / (y[suspects, None] - centre) > 1 / LEAST_GAP).any(axis=1)
    return np.sort(suspects[~was_expected])


def _beyond_the_tail(distances: Array) -> Array:
    """Return the rows above a gap that even a Pareto tail, fitted below it, would hardly leave.

    In such a tail, j times the logarithm of the j-th largest value over the next is exponential.
    """
    order = np.argsort(-distances, kind="stable")[: np.count_nonzero(distances)]
    if len(order) < FEWEST_ROWS:
        return order[:0]
    logs, most = np.log(distances[order]), max(int(MOST_WILD * len(order)), 2)
    tail_size = max(10, 2 * int(len(order) ** 0.5))
    gaps = logs[:most] - logs[1 : most + 1]
    for count in np.flatnonzero(gaps > np.log(LEAST_GAP))[::-1] + 1:
        tail = logs[count : count + tail_size + 1]
        usual = logs[count + int(0.02 * len(order))]
        tail_index = max(np.mean(tail[:-1] - tail[-1]), 1e-3)
        # The index is only estimated, which makes the law of the gap a Lomax one.
        chance = (1 + count * gaps[count - 1] / tail_index / (len(tail) - 1)) ** (1 - len(tail))
        if logs[count - 1] - usual > np.log(FAR) and chance < CHANCE:
            return order[:count]
    return order[:0]


def _guesses(X: Table, y: Array, suspects: Array, given: list[int]) -> Array:
    """Return what the given members, the nearest row and straight lines say of each suspect."""
    table = pd.DataFrame(X)
    guesses = [as_numbers(table.iloc[suspects, position]) for position in given]
    others = np.setdiff1d(np.arange(len(y)), suspects)
    rows = np.concatenate([suspects, others[:: 1 + len(others) // MAX_ROWS]])
    features = Encoding().fit(table.iloc[rows]).transform(table.iloc[rows])[:, :MAX_FEATURES]
    own, known, targets = (
        features[: len(suspects)],
        features[len(suspects) :],
        y[rows[len(suspects) :]],
    )

    # Rare targets that are real lie together, where slips lie anywhere.
    if len(suspects) > 2:
        model, is_suspect = QuickModel(), np.arange(len(rows)) < len(suspects)
        chances = model.fit_predict(features, is_suspect.astype(float))
        if np.median(chances[is_suspect]) > np.quantile(chances[~is_suspect], 0.9):
            guesses.append(y[suspects])
    distances, nearest = Neighbours(features).query(own, 2)
    guesses.append(np.where(distances[:, 1] > 0, y[rows[nearest[:, 1]]], np.nan))
    model = QuickModel()
    model.fit_predict(known, targets, forest=False)
    guesses.append(model.predict(own))
    if targets.min() > 0:
        model.fit_predict(known, np.log(targets), forest=False)
        guesses.append(np.exp(model.predict(own).clip(max=700)))
    return np.column_stack(guesses)
