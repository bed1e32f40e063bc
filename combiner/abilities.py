"""Everything that a plugin may offer beyond the methods that `combiner.protocols` requires.

Each field is an optional attribute or method of the plugin, and its default is what is assumed of
a plugin that lacks it. Nothing else in the package looks for one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, Self, TypeAlias

Method: TypeAlias = Callable[..., Any] | None


@dataclass(frozen=True)
class Abilities:
    @classmethod
    def of(cls, plugin: Any) -> Self:
        """Read what the plugin offers."""
        return cls(
            **{
                each.name: getattr(plugin, each.name, each.default)
                for each in cls.__dataclass_fields__.values()
            }
        )


@dataclass(frozen=True)
class ModelAbilities(Abilities):
    """What a model may offer.

    Attributes
    ----------
    takes_encoding : bool
        It always receives the shared encoding, and never the user's table.
    takes_sparse : bool
        Although it takes the encoding, it would rather have a sparse X as it is.
    takes_sample_weight : bool or None
        Whether `fit` can use weights. None leaves that to the signature of `fit`.
    row_limit : float
        A longer table is refused before the fit starts.
    uses_library : str or None
        A package that it imports only when it runs, which a model file then lists.
    predict_unchecked(X)
        As `predict`, for a finite float array of the right width, without checking that. It
        must not write into X. It is ignored in a subclass that overrides only `predict`.
    settled()
        After `fit`, returns an unfitted copy that skips its search for a setting or two, such as
        its size. The default pool then searches on the first fold alone.
    averaged_with(others)
        After `fit`, returns a model that predicts the mean of this one and of others that were
        fitted on the other folds. It takes the place of the fit on all rows.
    """

    takes_encoding: bool = False
    takes_sparse: bool = False
    takes_sample_weight: bool | None = None
    row_limit: float = inf
    uses_library: str | None = None
    predict_unchecked: Method = None
    settled: Method = None
    averaged_with: Method = None


def unchecked_predict(model: Any) -> Method:
    """Return the model's `predict_unchecked`, unless a subclass has since overridden `predict`."""
    for base in type(model).__mro__:
        if "predict_unchecked" in vars(base):
            break
        if "predict" in vars(base):
            return None
    return getattr(model, "predict_unchecked", None)


@dataclass(frozen=True)
class EstimatorAbilities(Abilities):
    """What a reliability estimator may offer.

    Attributes
    ----------
    uses_nearby_residuals : bool
        False promises not to read single reference rows' predictions. The engine then fits one
        copy a fold, on all the other folds.
    needs_refit : bool
        Every member must be trainable.
    signed : bool
        The scores estimate the target minus the prediction, and so also feed the correction.
    bias(rows)
        The same, for an estimator whose scores are the size of such an estimate. The engine calls
        it in place of `estimate`, and `held_out_scores` returns it.
    vetoes : bool
        A score above 1 says that the member has run wild. It then gets no weight on that row,
        under any rule. The scores have no other use.
    held_out_scores(reference)
        After `fit`, returns the reference rows' scores, each free of its own target. The engine
        then fits no copies.
    affordable_rows(reference)
        How many reference rows are worth scoring, where a row is costly.
    pays(reference)
        Whether it is worth its cost on this pool. `reliability="auto"` asks; a name does not.
    update(reference)
        Learns one more step's rows. Without it, a stream fits the estimator again now and then.
    """

    uses_nearby_residuals: bool = True
    needs_refit: bool = False
    signed: bool = False
    bias: Method = None
    vetoes: bool = False
    held_out_scores: Method = None
    affordable_rows: Method = None
    pays: Method = None
    update: Method = None


@dataclass(frozen=True)
class RuleAbilities(Abilities):
    """What a rule may offer.

    Attributes
    ----------
    uses_nearby_residuals : bool
        As for a reliability estimator.
    default_reliability : tuple of str
        The estimators that `reliability="auto"` stands for.
    wants_correction : bool
        What `correct_bias="auto"` stands for.
    wants_tracking : bool
        Under `time`, its weights are only advice to the engine's own, which follow every step.
    update(reference, scores)
        As for a reliability estimator.
    held_out_weights(reference, scores)
        After `fit`, returns the reference rows' weights, each free of its own target. The engine
        then fits no copies.
    """

    uses_nearby_residuals: bool = True
    default_reliability: tuple[str, ...] = ("local_error", "disagreement")
    wants_correction: bool = False
    wants_tracking: bool = False
    update: Method = None
    held_out_weights: Method = None


@dataclass(frozen=True)
class LossAbilities(Abilities):
    """What a loss may offer.

    Attributes
    ----------
    is_squared_error : bool
        It is the squared error, for which the engine has closed forms.
    is_relative : bool
        A miss costs less where the target is large. The default pool then takes members that
        predict its logarithm.
    """

    is_squared_error: bool = False
    is_relative: bool = False


@dataclass(frozen=True)
class AdapterAbilities(Abilities):
    """What an adapter may offer.

    Attributes
    ----------
    open(path)
        Returns the model saved there, or None if the file is not its kind.
    storable(model)
        Returns a stand-in that `save` can write, for a model that it accepts.
    """

    open: Method = None
    storable: Method = None


@dataclass(frozen=True)
class MeasureAbilities(Abilities):
    """What a nonconformity measure of `combiner.conformal` may offer.

    Attributes
    ----------
    predict(X)
        Where the search for a set starts. A measure for regression must have it.
    learns : bool
        False says that `fit` ignores its rows, so that all of them can calibrate.
    has_closed_form : bool
        The score is abs(y - prediction) / scale, and `locate(X)` returns those two.
    refit : bool
        Each score costs a fit, which counts against `max_fits`.
    label_scores(X, labels)
        The scores of all labels at once, of shape (rows, labels).
    bag_scores(x, target)
        After `fit`, the scores of the fitted rows and then of one more example, as a refit with it
        would give them. It must treat all of these rows alike.
    partial_fit(X, y)
        Learns more rows, with the result of one `fit` on all of them.
    """

    predict: Method = None
    learns: bool = True
    has_closed_form: bool = False
    refit: bool = False
    label_scores: Method = None
    bag_scores: Method = None
    partial_fit: Method = None
