"""The spread that a member reports for its own predictions."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.typing import Array


class PosteriorStd(BaseEstimator):
    """Each member's predictive standard deviation, in the units of y. NaN where it has none."""

    uses_nearby_residuals = False

    def fit(self, reference: Reference) -> Self:
        self.members_ = reference.members
        row = reference.take(np.arange(1))
        if all(member.posterior_std(member.view(row)) is None for member in self.members_):
            raise ValueError(
                "'posterior_std' needs a member with predict(X, return_std=True), such as 'gp', "
                f"and none of {[member.name for member in self.members_]} has it. "
                "Add one, or choose another estimator, such as 'local_error'."
            )
        return self

    def estimate(self, rows: Rows) -> Array:
        scores = np.full(rows.predictions.shape, np.nan)
        for position, member in enumerate(self.members_):
            spread = member.posterior_std(member.view(rows))
            if spread is not None:
                scores[:, position] = np.reshape(spread, len(rows))
        return scores
