"""Prediction with expert advice. An expert gains no regret while it sleeps.

The squared loss is linearised, so each rule competes with the best convex blend. Each row's
`emphasis` multiplies its slope, which turns it into that of any other loss.
"""

import numpy as np

from combiner.kernels.compiling import compiled
from combiner.typing import Array

# A smaller relative difference is rounding, which must not choose a leader among equal experts.
TIE = 1e-12


def convex(shares: Array, usable: Array) -> Array:
    """Scale the usable shares of each row to sum to 1. Where they are all zero, they are equal."""
    usable = usable | ~usable.any(axis=-1, keepdims=True)
    shares = np.where(usable, shares, 0.0)
    shares = np.where(shares.any(axis=-1, keepdims=True), shares, usable)
    return np.asarray(shares / shares.sum(axis=-1, keepdims=True))


class MLpol:
    """Polynomial weights, with a rate for each expert (Gaillard, Stoltz and van Erven 2014).

    Each row is a round, in the order given. `predictions` and `usable` are (rows, experts).
    """

    def __init__(self, experts: int) -> None:
        self.regret, self.squares, self.largest = np.zeros(experts), np.zeros(experts), 0.0

    def weights(self, usable: Array) -> Array:
        return convex(self.regret.clip(0) / (self.squares + (self.largest or 1.0)), usable)

    def update(
        self, predictions: Array, usable: Array, y: Array, emphasis: Array | float = 1.0
    ) -> None:
        advice = np.where(usable, predictions, 0.0)
        rounds = advice, usable, y, emphasis * np.ones(len(y))
        state = _mlpol_rounds(self.regret, self.squares, self.largest, *rounds)
        self.regret, self.squares, self.largest = state


@compiled(nogil=True, boundscheck=True)
def _mlpol_rounds(
    regret: Array,
    squares: Array,
    largest: float,
    advice: Array,
    usable: Array,
    y: Array,
    emphasis: Array,
) -> tuple[Array, Array, float]:
    for row in range(len(y)):
        shares = usable[row] * np.maximum(regret, 0.0) / (squares + (largest if largest else 1.0))
        if not shares.any():
            shares += usable[row]
        if shares.any():
            blend = np.sum(shares * advice[row]) / shares.sum()
            gap = blend - advice[row]
            slope = 2 * emphasis[row] * (blend - y[row])
            gain = slope * gap * usable[row] * (np.abs(gap) > TIE * abs(blend))
            regret, squares = regret + gain, squares + gain**2
            largest = max(largest, np.max(gain**2))
    return regret, squares, largest


class EWA:
    """The exponentially weighted average (Cesa-Bianchi and Lugosi 2006). Each step is a round.

    The learning rate is sqrt(2 log(experts) / V), where V sums each round's largest squared regret,
    so it needs neither the horizon nor the units. A finite `half_life` discounts past rounds.
    """

    def __init__(self, experts: int, half_life: float = np.inf) -> None:
        self.keep = 0.5 ** (1 / half_life)
        self.regret, self.squares = np.zeros(experts), 0.0

    def weights(self, usable: Array) -> Array:
        rate = np.sqrt(2 * np.log(len(self.regret)) / (self.squares or 1.0))
        awake = np.where(usable, self.regret, self.regret.min())
        return convex(np.exp(rate * (awake - awake.max(axis=-1, keepdims=True))), usable)

    def update(
        self, predictions: Array, usable: Array, y: Array, emphasis: Array | float = 1.0
    ) -> None:
        advice = np.where(usable, predictions, 0.0)
        blend = np.sum(self.weights(usable) * advice, axis=1)
        gaps = blend[:, None] - advice
        slopes = 2 * emphasis * (blend - y)
        regret = slopes @ (gaps * usable * (np.abs(gaps) > TIE * np.abs(blend[:, None])))
        self.regret = self.keep * self.regret + regret
        self.squares = self.keep * self.squares + float(np.max(regret**2))
