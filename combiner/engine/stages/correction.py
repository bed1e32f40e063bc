"""The blend's local bias: what is left once the weights have done what they can."""

import numpy as np

from combiner.engine.evidence import Evidence
from combiner.engine.prediction import Prediction, Stage
from combiner.evidence import Reference
from combiner.kernels.bounding_box import BoundingBox
from combiner.kernels.forest import forest_means
from combiner.kernels.significance import shrinkage
from combiner.kernels.trees import Trees
from combiner.panel import kernel_inputs
from combiner.typing import Array

LONGEST_STEP = 4  # A forest's means are shrunk, so the best multiple of them may exceed 1.
SHORTEST_STEP = 0.05  # Less is not worth storing and walking the forest for.


class Correction(Stage):
    """Two steps, each only as far as held-out rows support it.

    First the blend moves toward the signed estimators' opinions, which weights cannot reach where
    all members err the same way. Then a ridge regression of the residual on the panel's offsets,
    weighted by a forest kernel, removes what bias remains. Both minimise the loss.

    Parameters
    ----------
    penalties : tuple of float
        Each gives one local ridge regression, and held-out rows choose their mix.
    threshold : float
        A step is shrunk by 1 - threshold / t^2, t being the t statistic of its held-out gain.
    fading : float
        A row that lies z widths outside the inputs' bounding box keeps 1 / (1 + z^fading) of its
        correction, since nothing was learnt there.
    """

    gives = "correction"

    def __init__(
        self, *, penalties: tuple[float, ...] = (0.1, 1.0), threshold: float = 2, fading: float = 4
    ) -> None:
        self.penalties = penalties
        self.threshold = threshold
        self.fading = fading

    def fit_predict(self, evidence: Evidence, held_out: Prediction) -> Array:
        reference, panel = evidence.reference, held_out.scores.panel
        y, start = panel.standardise(reference.y), panel.standardise(held_out.blend)
        moved = self._fit_move(reference, _destinations(held_out, start), y)
        local = self._fit_local_ridge(
            reference, held_out, moved, reference.tamed((y - moved)[:, None])
        )
        return np.asarray((moved - start + local) * panel.scale_)

    def predict(self, prediction: Prediction) -> Array:
        panel, values = prediction.scores.panel, prediction.scores.panel_predictions
        start = panel.standardise(prediction.blend)
        moved = _destinations(prediction, start) @ self.shares_
        inputs, step = kernel_inputs(prediction.rows, values, moved), moved - start
        if self.trees_:
            design = _design(values, moved) @ self.whitening_
            step += self._local_fits(self.trees_(inputs), design) @ self.coefficients_
        return np.asarray(step * panel.scale_ / (1 + self.box_.excess(inputs) ** self.fading))

    def _fit_move(self, reference: Reference, destinations: Array, y: Array) -> Array:
        """Share the blend out among itself and the opinions, and return the held-out result."""
        errors, stay = reference.tamed(y[:, None] - destinations), np.eye(destinations.shape[1])[0]

        def share_out(rows: Array) -> Array:
            best = reference.objective.take(rows).best_blend(errors[rows])
            support = self._support(reference, rows, errors[rows, 0], errors[rows] @ best)
            return np.asarray(stay + (best - stay) * support)

        self.shares_, shares = reference.cross_fit(share_out)
        return np.asarray((destinations * shares).sum(axis=1))

    def _fit_local_ridge(
        self, reference: Reference, held_out: Prediction, blend: Array, residual: Array
    ) -> Array:
        """Learn the residual's local regressions, and return their held-out mix."""
        values = held_out.scores.panel_predictions
        inputs = kernel_inputs(held_out.rows, values, blend)
        self.box_, self.whitening_ = BoundingBox(inputs), _whitening(_design(values, blend))
        design = _design(values, blend) @ self.whitening_
        moments = np.hstack([design**2, design * residual, residual])
        emphasis = reference.objective.emphasis(residual[:, 0])
        pull = emphasis[:, None] * residual
        trees, means = forest_means(reference, inputs, pull, moments, emphasis=emphasis)
        fits = self._local_fits(means, design)

        def mix(rows: Array) -> Array:
            left = residual[rows, 0]
            corners = np.column_stack([left, left[:, None] - LONGEST_STEP * fits[rows]])
            best = LONGEST_STEP * reference.objective.take(rows).best_blend(corners)[1:]
            best *= self._support(reference, rows, left, left - fits[rows] @ best)
            return np.asarray(best * (best.sum() >= SHORTEST_STEP))

        self.coefficients_, coefficients = reference.cross_fit(mix)
        self.trees_: Trees | None = trees.rounded() if self.coefficients_.any() else None
        return np.asarray((fits * coefficients).sum(axis=1))

    def _support(self, reference: Reference, rows: Array, before: Array, after: Array) -> float:
        saved = reference.objective.take(rows).saved(before, after)
        return shrinkage(saved, reference.groups[rows], self.threshold)

    def _local_fits(self, means: Array, design: Array) -> Array:
        """Return the local ridge fit at each penalty, and the local mean of the residual."""
        width = design.shape[1]
        squares, products, mean = means[:, :width], means[:, width:-1] * design, means[:, -1:]
        fits = [(products / (squares + p)).sum(axis=1, keepdims=True) for p in self.penalties]
        return np.concatenate([*fits, mean], axis=1)


def _destinations(prediction: Prediction, blend: Array) -> Array:
    """Return the standardised blend, followed by the opinions."""
    scores = prediction.scores
    opinions = scores.panel_predictions[:, len(scores.panel.members_) :]
    return np.concatenate([blend[:, None], opinions], axis=1)


def _design(panel: Array, blend: Array) -> Array:
    return np.concatenate([np.ones((len(blend), 1)), panel - blend[:, None]], axis=1)


def _whitening(design: Array) -> Array:
    """Return the map to uncorrelated columns, whose local regressions can be solved one by one."""
    gram = design.T @ design / len(design)
    variances, axes = np.linalg.eigh(gram + np.diag(0.01 * gram.diagonal() + 1e-10))
    return np.asarray(axes / np.sqrt(np.maximum(variances, 1e-14 * variances.max())))
