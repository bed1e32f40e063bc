"""Rows with what a combination said about them before it saw their targets."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from combiner.engine.pool import Pool
from combiner.kernels.ranks import conforms
from combiner.typing import Array

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
MAX_ROWS = 5000


def covered_at_levels(p_values: Array) -> Array:
    """Say for each row and level whether a target of this conformal p-value was inside."""
    return np.column_stack([conforms(p_values, level) for level in LEVELS])


@dataclass
class UnseenRows:
    """What the plots draw. The tables share one index: each row's position in the user's X.

    Attributes
    ----------
    features : DataFrame
        In the user's names and units.
    outcomes : DataFrame
        `actual`, `prediction`, `expected_error`, and the members' `disagreement`. Also `time`,
        if the rows have times, and in a comparison each row's `group`.
    weights, predictions : DataFrame
        A column for each member.
    covered : DataFrame
        For each confidence level, whether the row's interval held its target.
    """

    features: pd.DataFrame
    outcomes: pd.DataFrame
    weights: pd.DataFrame
    covered: pd.DataFrame
    predictions: pd.DataFrame

    @classmethod
    def build(
        cls,
        pool: Pool,
        positions: Array,
        *,
        features: Array,
        predictions: Array,
        weights: Array,
        covered: Array,
        **outcomes: Array,
    ) -> Self:
        """Label the engine's arrays."""
        return cls(
            pool.schema.in_users_terms(features).set_axis(positions),
            pd.DataFrame(outcomes | {"disagreement": predictions.std(axis=1)}, index=positions),
            pd.DataFrame(weights, index=positions, columns=pool.names),
            pd.DataFrame(covered, index=positions, columns=LEVELS),
            pd.DataFrame(predictions, index=positions, columns=pool.names),
        )

    def joined(self, other: Self) -> Self:
        """Add the other's rows that are new, until there are enough to draw."""
        new = ~other.outcomes.index.isin(self.outcomes.index)
        if len(self.outcomes) >= MAX_ROWS or not new.any():
            return self
        features, outcomes, weights, covered, predictions = (
            pd.concat([getattr(self, field.name), getattr(other, field.name)[new]])
            for field in fields(self)
        )
        # The default pool may lack a member in one split.
        return type(self)(features, outcomes, weights.fillna(0.0), covered, predictions)
