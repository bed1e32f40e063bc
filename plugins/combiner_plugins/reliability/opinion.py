"""A second opinion: CNK's idea, with a learner in place of the neighbours' mean."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from combiner import Reference, Rows
from combiner.abilities import unchecked_predict
from combiner.evidence import bounded
from combiner.typing import Array
from combiner_plugins.models.kernel_ridge import LearnedKernelRidge
from combiner_plugins.models.random_boosting import RandomBoosting
from combiner_plugins.models.rbf import RBFRegressor

MIN_ROWS = 30
# Learners amplify rounding. On a grid of this many steps to a standard deviation, the target is
# the same to the last bit in any units, and so is the opinion.
STEPS = 2**15


class SecondOpinion(BaseEstimator):
    """The distance from each member's prediction to that of an independent model of the target.

    Parameters
    ----------
    model : regressor
        Fitted on the shared encoding of the training rows. It takes a `random_state`.
    max_rows : int, default=20000
        Of a longer table, it sees a sample.
    """

    uses_nearby_residuals = False

    def __init__(self, model: Any, *, max_rows: int = 20_000) -> None:
        self.model = model
        self.max_rows = max_rows

    def pays(self, reference: Reference) -> bool:
        """A model that is in the pool, or lost its place there, would only repeat itself."""
        kinds = {*reference.stopped, *(member.kind for member in reference.members)}
        return len(reference.training) >= MIN_ROWS and type(self.model).__name__ not in kinds

    def fit(self, reference: Reference) -> Self:
        training = reference.training
        rows = np.random.default_rng(reference.seed).permutation(len(training))[: self.max_rows]
        self.model_ = clone(self.model).set_params(random_state=reference.seed)
        self.centre_ = np.median(training.y)
        target = bounded(training.y[rows, None] - self.centre_)[:, 0]
        self.step_ = target.std() / STEPS or 1.0
        weights = {}
        if training.sample_weight is not None and has_fit_parameter(self.model, "sample_weight"):
            weights["sample_weight"] = training.sample_weight[rows]
        self.model_.fit(training.features[rows], np.round(target / self.step_), **weights)
        return self

    def bias(self, rows: Rows) -> Array:
        predict = unchecked_predict(self.model_) or self.model_.predict
        opinion = self.centre_ + self.step_ * predict(rows.features)
        return np.asarray(opinion[:, None] - rows.predictions)

    def estimate(self, rows: Rows) -> Array:
        return np.asarray(np.abs(self.bias(rows)))


boosting_opinion = partial(SecondOpinion, model=RandomBoosting(learning_rate=0.1, max_trees=400))
rbf_opinion = partial(SecondOpinion, model=RBFRegressor(n_centres=256, max_columns=128))
kernel_opinion = partial(SecondOpinion, model=LearnedKernelRidge(), max_rows=10_000)
