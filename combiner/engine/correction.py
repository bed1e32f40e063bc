"""The blend's local bias: what is left once the weights have done what they can."""

import numpy as np
from scipy.optimize import nnls

from combiner.evidence import Reference, Rows, bounded
from combiner.kernels.context import Extent, Panel, context
from combiner.kernels.forest import forest_means
from combiner.kernels.significance import belief
from combiner.kernels.simplex import convex_weights
from combiner.kernels.trees import Trees
from combiner.scores import Scores
from combiner.typing import Array

PENALTIES = (0.1, 1.0)
# A step is shrunk by 1 - DOUBT / t^2, t being the t statistic of its held-out gain.
DOUBT = 2.0


class Correction:
    """Two steps, each only as far as held-out rows support it.

    First the blend moves toward the signed estimators' opinions, which weights cannot reach where
    all members err the same way. Then a ridge regression of the residual on the panel's offsets,
    weighted by a forest kernel, removes what bias remains.
    """

    def fit(self, reference: Reference, scores: Scores, blend: Array) -> Array:
        """Learn the correction, and return its held-out value on the reference rows."""
        self.panel = Panel(reference, scores)
        panel, start = self.panel(reference.rows, scores), self.panel.standardise(blend)
        y, row_weights = self.panel.standardise(reference.y), reference.row_weights

        options = self._options(panel, start)
        errors = bounded(y[:, None] - options)

        def believed(rows: Array, before: Array, after: Array) -> float:
            saved = row_weights[rows] * (before**2 - after**2)
            return belief(saved, reference.groups[rows], DOUBT)

        def share_out(rows: Array) -> Array:
            stay, best = (
                np.eye(options.shape[1])[0],
                convex_weights(errors[rows], row_weights[rows]),
            )
            return np.asarray(
                stay + (best - stay) * believed(rows, errors[rows, 0], errors[rows] @ best)
            )

        self.shares, shares = reference.cross_fit(share_out)
        moved = (options * shares).sum(axis=1)

        inputs = context(reference.rows, panel, moved)
        self.extent = Extent(inputs)
        residual = bounded((y - moved)[:, None])
        self.whitening = _whitening(_design(panel, moved))
        design = _design(panel, moved) @ self.whitening
        trees, means = forest_means(
            reference, inputs, residual, np.hstack([design**2, design * residual, residual])
        )
        candidates = _candidates(means, design)

        def choose(rows: Array) -> Array:
            root = np.sqrt(row_weights[rows, None])
            gains = nnls(candidates[rows] * root, (residual[rows] * root)[:, 0])[0]
            left = residual[rows, 0]
            return np.asarray(gains * believed(rows, left, left - candidates[rows] @ gains))

        self.gains, gains = reference.cross_fit(choose)
        self.trees: Trees | None = trees if self.gains.any() else None
        return np.asarray((moved - start + (candidates * gains).sum(axis=1)) * self.panel.scale)

    def __call__(self, rows: Rows, scores: Scores, blend: Array) -> Array:
        panel, start = self.panel(rows, scores), self.panel.standardise(blend)
        moved = self._options(panel, start) @ self.shares
        inputs, step = context(rows, panel, moved), moved - start
        if self.trees:
            design = _design(panel, moved) @ self.whitening
            step += _candidates(self.trees(inputs), design) @ self.gains
        # Nothing was learnt far from the data, so there the correction fades.
        return np.asarray(step * self.panel.scale / (1 + self.extent.excess(inputs) ** 4))

    def _options(self, panel: Array, blend: Array) -> Array:
        return np.concatenate([blend[:, None], panel[:, len(self.panel.members) :]], axis=1)


def _design(panel: Array, blend: Array) -> Array:
    return np.concatenate([np.ones((len(blend), 1)), panel - blend[:, None]], axis=1)


def _whitening(design: Array) -> Array:
    """Return the map to uncorrelated columns, whose local regressions can be solved one by one."""
    gram = design.T @ design / len(design)
    variances, axes = np.linalg.eigh(gram + np.diag(0.01 * gram.diagonal() + 1e-10))
    return np.asarray(axes / np.sqrt(np.maximum(variances, 1e-14 * variances.max())))


def _candidates(means: Array, design: Array) -> Array:
    """Return the local ridge fit at each penalty, and the local mean of the residual."""
    squares, products = means[:, : design.shape[1]], means[:, design.shape[1] : -1] * design
    fits = [(products / (squares + penalty)).sum(axis=1, keepdims=True) for penalty in PENALTIES]
    return np.concatenate([*fits, means[:, -1:]], axis=1)
