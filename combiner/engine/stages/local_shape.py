"""The shape of each row's error: skewed, lumpy, or with values that are hit exactly."""

import numpy as np

from combiner.engine.evidence import Evidence
from combiner.engine.prediction import Prediction, Stage
from combiner.engine.shape import KNOT_LEVELS, Shape, find_atoms, typical_knots
from combiner.engine.spread import Spread
from combiner.evidence import bounded
from combiner.kernels.quantile_forest import Neighbourhood, QuantileForest
from combiner.panel import kernel_inputs
from combiner.typing import Array

FOREST_SHARES = np.linspace(0, 0.9, 10)
CAUTION = 0.2  # The best share is moved so far toward the middle one.


class LocalShape(Stage):
    """Averages two sets of quantiles of the residual.

    One is the shape of all rows, stretched by the row's own spread. The other is that of its
    neighbours in a quantile forest, stretched half as much. They also give the chance of each
    point mass.

    Parameters
    ----------
    half_trusted : float
        With this share of its neighbours off the point masses, a row takes half of the forest's
        share.

    Attributes
    ----------
    forest_share_ : float
        The one with the least pinball loss on held-out rows: high where errors come in lumps.
    """

    gives = "shape"

    def __init__(self, *, half_trusted: float = 0.05) -> None:
        self.half_trusted = half_trusted

    def fit_predict(self, evidence: Evidence, held_out: Prediction) -> Shape:
        reference, spread = evidence.reference, held_out.spread
        self.atoms_ = find_atoms(reference.y, held_out.support.step)
        at_atom = reference.y[:, None] == self.atoms_
        residuals = bounded((reference.y - held_out.centre)[:, None])[:, 0]
        weights = reference.row_weights * ~at_atom.any(axis=1)

        standardised = spread.standardised(residuals)

        def pooled(rows: Array) -> Array:
            rows = rows[weights[rows] > 0]
            return typical_knots(standardised[rows], weights[rows])

        self.knots_, knots = reference.cross_fit(pooled)
        # Square roots keep a few large errors from deciding the splits.
        root = np.sqrt(np.abs(residuals) / (np.abs(residuals).mean() or 1.0))
        targets = np.column_stack([np.sign(residuals) * root, 2.0 * at_atom])
        self.forest_ = QuantileForest()
        values = residuals / np.sqrt(spread.expected)
        near = self.forest_.fit_predict(
            reference, _inputs(held_out), targets, values, at_atom, KNOT_LEVELS
        )

        def pinball_loss(share: float) -> float:
            misses = residuals[:, None] - self._shape(spread, knots, near, share).knots
            losses = (misses * (KNOT_LEVELS - (misses < 0))).sum(axis=1)
            return float(weights @ (losses / np.sqrt(spread.expected)))

        best = min(FOREST_SHARES, key=pinball_loss)
        self.forest_share_ = float(best + CAUTION * (np.mean(FOREST_SHARES) - best))
        return self._shape(spread, knots, near, self.forest_share_)

    def predict(self, prediction: Prediction) -> Shape:
        near = self.forest_.predict(_inputs(prediction), KNOT_LEVELS)
        return self._shape(prediction.spread, self.knots_, near, self.forest_share_)

    def _shape(self, spread: Spread, knots: Array, near: Neighbourhood, share: float) -> Shape:
        rest, growth = near.shares[:, :1], np.reshape(spread.growth, (-1, 1))
        local = share * rest / (rest + self.half_trusted)
        # Far from the training rows the neighbours say little, and the spread says how far it is.
        local, chances = local / growth, near.shares[:, 1:] / growth
        stretched = near.quantiles * np.sqrt(spread.expected)[:, None]
        return Shape.with_masses(
            (1 - local) * spread.scaled(knots) + local * stretched, self.atoms_, chances
        )


def _inputs(prediction: Prediction) -> Array:
    scores = prediction.scores
    centre = scores.panel.standardise(prediction.centre)
    return kernel_inputs(prediction.rows, scores.panel_predictions, centre)
