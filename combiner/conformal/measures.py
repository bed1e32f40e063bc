"""What a nonconformity measure must offer, and how the predictors handle one."""

from typing import Any, Protocol

import numpy as np
from sklearn.base import clone

from combiner.seeds import draw_seed
from combiner.typing import Array, Table


class Measure(Protocol):
    """The protocol of a nonconformity measure, which says how strange a row and its target are.

    Any plain object with these two methods will do, and for regression it also needs `predict(X)`.
    `combiner.abilities.MeasureAbilities` lists what else it may offer.
    """

    def fit(self, X: Table, y: Array) -> Any:
        """Learn from these examples, forgetting any others."""

    def nonconformity(self, X: Table, y: Array) -> Any:
        """Return one number for each example. Larger is stranger."""


def seeded_copy(measure: Any, random: np.random.RandomState) -> Any:
    """Return a copy whose unseeded models draw alike in every refit."""
    if isinstance(measure, type) or not all(hasattr(measure, m) for m in ("fit", "nonconformity")):
        raise TypeError(
            "measure must be an object with fit(X, y) and nonconformity(X, y), such as "
            f"PosteriorMeasure(classifier) or ResidualMeasure(regressor); got {measure!r}."
        )
    copy, seed = clone(measure, safe=False), draw_seed(random)
    for key, value in copy.get_params().items() if hasattr(copy, "get_params") else ():
        if value is None and key.split("__")[-1] == "random_state":
            copy.set_params(**{key: seed})
    return copy


def checked_scores(measure: Measure, X: Table, y: Array) -> Array:
    """Return the measure's scores, or refuse any that cannot be ranked."""
    scores = np.asarray(measure.nonconformity(X, y), dtype=float)
    if scores.shape != y.shape or np.isnan(scores).any():
        raise ValueError(
            f"{type(measure).__name__} must give one score for each row, and no NaN; for {len(y)} "
            f"rows it gave shape {scores.shape} with {np.isnan(scores).sum()} NaN."
        )
    return scores
