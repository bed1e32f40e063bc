"""scikit-learn estimators and pipelines as members."""

from typing import Any

from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from combiner import Member
from combiner.typing import Array, Table


class SklearnMember(Member):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.trainable = not _is_frozen(model)
        self.takes_sample_weight = _weight_keyword(model) is not None

    def fit_model(self, X: Table, y: Array, sample_weight: Array | None) -> Any:
        model = clone(self.model)
        unseeded = [
            key
            for key, value in model.get_params().items()
            if key.rpartition("__")[2] == "random_state" and value is None
        ]
        if unseeded:
            model.set_params(**dict.fromkeys(unseeded, self.seed))
        keyword = _weight_keyword(model)
        model.fit(
            X, y, **({keyword: sample_weight} if keyword and sample_weight is not None else {})
        )
        return model


class SklearnAdapter:
    def accepts(self, model: Any) -> bool:
        return all(hasattr(model, method) for method in ("get_params", "fit", "predict"))

    def wrap(self, model: Any) -> Member:
        if hasattr(model, "__sklearn_tags__") and is_classifier(model):
            raise TypeError(f"{type(model).__name__} is a classifier. Members must be regressors.")
        return SklearnMember(model)


def _is_frozen(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return _is_frozen(model[-1])
    return isinstance(model, FrozenEstimator)


def _weight_keyword(model: Any) -> str | None:
    """Return the keyword by which `fit` hands sample weights to the final regressor."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        inner = _weight_keyword(last)
        routed = get_config()["enable_metadata_routing"]
        return inner if routed or inner is None else f"{name}__{inner}"
    if isinstance(model, TransformedTargetRegressor) and model.regressor is not None:
        return _weight_keyword(model.regressor)
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else None
