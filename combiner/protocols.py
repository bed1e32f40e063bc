"""What each kind of plugin must offer. Plugins need not inherit from these."""

from typing import Any, Protocol

from combiner.evidence import Reference, Rows
from combiner.members import Member
from combiner.scores import Scores
from combiner.typing import Array

__all__ = ["Adapter", "ReliabilityEstimator", "Rule", "Scores"]


class Adapter(Protocol):
    """Wraps one library's models as members.

    An adapter may also have `open(path)`, which returns the model saved there, or None if the
    file is not its kind, and `storable(model)`, which returns a stand-in that `save` can write.
    """

    def accepts(self, model: Any) -> bool: ...

    def wrap(self, model: Any) -> Member: ...


class ReliabilityEstimator(Protocol):
    """Scores each member on each row. Larger is less reliable, and NaN is no opinion.

    The engine scores the reference rows with copies fitted without them. These are optional:

    `uses_nearby_residuals = False`
        Promises not to read single reference rows' predictions, which lets the engine fit one
        copy a fold, on all the other folds.
    `held_out_scores(reference)`
        After `fit`, returns the reference rows' scores, each free of its own target.
    `affordable_rows(reference)`
        How many reference rows are worth scoring, where a row is costly.
    `needs_refit = True`
        Every member must be trainable.
    `signed = True`
        The scores estimate the target minus the prediction, and so also feed the correction.
    `bias(rows)`
        The same, for an estimator whose scores are the size of such an estimate. The engine calls
        it in place of `estimate`, and `held_out_scores` returns it.
    `pays(reference)`
        Whether it is worth its cost on this pool. `reliability="auto"` asks; a name does not.
    """

    def fit(self, reference: Reference) -> Any: ...

    def estimate(self, rows: Rows) -> Array: ...


class Rule(Protocol):
    """Gives each row non-negative weights of shape (rows, members). The engine normalises them.

    The engine weights the reference rows with copies fitted without them. These are optional:

    `uses_nearby_residuals = False`
        As for a reliability estimator.
    `held_out_weights(reference, scores)`
        After `fit`, returns the reference rows' weights, each free of its own target.
    `default_reliability`
        The names of the estimators that `reliability="auto"` stands for.
    `wants_correction = True`
        Turns `correct_bias="auto"` on.
    """

    def fit(self, reference: Reference, scores: Scores) -> Any: ...

    def weights(self, rows: Rows, scores: Scores) -> Array: ...
