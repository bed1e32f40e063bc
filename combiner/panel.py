"""What a learned kernel sees of a row, on scales that are free of the user's units."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner.evidence import Reference
from combiner.rows import Rows
from combiner.typing import Array


class Panel(BaseEstimator):
    """The leading members, followed by one opinion of the target from each signed estimator.

    It also standardises the unsigned estimators' scores. The rule and the later stages share one
    panel, which they find on their `Scores`.

    Parameters
    ----------
    max_members : int
        What a kernel's leaves store grows with the square of the members, so only these count.
    """

    def __init__(self, max_members: int = 16) -> None:
        self.max_members = max_members

    def fit(self, reference: Reference, unsigned: Mapping[str, Array]) -> Self:
        errors = reference.objective.losses(reference.member_residuals.T).sum(axis=1)
        self.members_ = np.sort(np.lexsort((errors, -reference.global_weights))[: self.max_members])
        self.global_weights_ = reference.global_weights
        self.centre_, self.scale_ = float(np.median(reference.y)), reference.scale
        self.score_scales_ = {
            name: _score_scale(values) for name, values in unsigned.items() if _varies(values)
        }
        return self

    def standardise(self, values: Array) -> Array:
        """Return values of the target in the panel's units."""
        return np.asarray(((values - self.centre_) / self.scale_).clip(-1e15, 1e15))

    def predictions(self, members: Array, biases: list[Array]) -> Array:
        """Return the standardised predictions, of shape (rows, leading members + opinions)."""
        opinions = [((members + bias) @ self.global_weights_)[:, None] for bias in biases]
        return self.standardise(np.concatenate([members[:, self.members_], *opinions], axis=1))

    def scaled_scores(self, scores: Mapping[str, Array], n_rows: int) -> Array:
        """Return an array of shape (rows, members, unsigned estimators).

        Scores may be zero or negative, so asinh stands in for the logarithm. A missing score
        becomes the member's mean, which says nothing.
        """
        scaled = np.empty((n_rows, len(self.global_weights_), len(self.score_scales_)))
        for position, (name, (unit, centre, spread, fill)) in enumerate(self.score_scales_.items()):
            values = (np.arcsinh(scores[name] / unit) - centre) / spread
            scaled[:, :, position] = np.where(np.isnan(values), fill, values).clip(-4, 4)
        return scaled


def _varies(scores: Array) -> bool:
    known = scores[np.isfinite(scores)]
    return bool(known.size and np.ptp(known) > 1e-9 * np.abs(known).max())


def _score_scale(scores: Array) -> tuple[float, float, float, Array]:
    """Return the unit of the asinh, the centre and spread after it, and each member's mean."""
    known = np.isfinite(scores)
    unit = 0.2 * float(np.median(np.abs(scores[known & (scores != 0)])))
    bent = np.arcsinh(np.where(known, scores, 0) / unit)
    centre, spread = float(bent[known].mean()), float(bent[known].std())
    means = np.where(known, bent - centre, 0).sum(axis=0) / known.sum(axis=0).clip(1)
    return unit, centre, spread, means / spread


def kernel_inputs(rows: Rows, panel: Array, blend: Array, *more: Array) -> Array:
    """Return the features, a standardised blend, and how far the panel stands from it."""
    offsets = panel - blend[:, None]
    spread = np.abs(offsets).sum(axis=1, keepdims=True)
    return np.concatenate([rows.features, blend[:, None], spread, offsets, *more], axis=1)
