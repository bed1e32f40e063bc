"""scikit-learn estimators and pipelines as members."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor, ExtraTreesRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from combiner import Member
from combiner.abilities import ModelAbilities
from combiner.members import offers_std
from combiner.rows import Sample
from combiner.typing import Array, Table
from combiner_plugins.adapters.closed_forms import ClosedForm, form_of
from combiner_plugins.adapters.libraries import comes_from, in_order, real_names
from combiner_plugins.adapters.pipelines import fitted_steps, steps, transform
from combiner_plugins.adapters.seen_rows import has_seen

_BAGGED = (RandomForestRegressor, ExtraTreesRegressor, BaggingRegressor)


class SklearnMember(Member):
    by_name = False  # for model files that lack the attribute

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.trainable = not _is_frozen(model)
        self.takes_sample_weight = _weight_keyword(model) is not None
        self.by_name = True

    def inputs(self, X: Table) -> Any:
        """Return the rows as the model takes them. One fitted elsewhere gets its own columns."""
        if self.trainable or not self.by_name or not isinstance(X, pd.DataFrame):
            return X
        first = fitted_steps(self.model)[0]
        names = real_names(getattr(first, "feature_names_in_", []), "Column_")
        try:
            return in_order(X, names) if names else X
        except ValueError:
            if _ignores_names(first):
                raise
            return X  # The model checks the names itself, and may not need them all.

    def predict(self, X: Table) -> Any:
        return self.model.predict(self.inputs(X))

    def refit_on(self, sample: Sample) -> Self:
        keyword = _groups_keyword(self.model)
        if keyword is None or sample.groups is None:
            return super().refit_on(sample)
        member, X = copy(self), self.view(sample).copy()
        member.model = self._fit(X, sample.y.copy(), sample.sample_weight, {keyword: sample.groups})
        return member

    def fit_model(self, X: Table, y: Array, sample_weight: Array | None) -> Any:
        return self._fit(X, y, sample_weight, {})

    def _fit(self, X: Table, y: Array, sample_weight: Array | None, more: dict[str, Array]) -> Any:
        model = clone(self.model)
        unseeded = [
            key
            for key, value in model.get_params().items()
            if key.rpartition("__")[2] == "random_state" and value is None
        ]
        if unseeded:
            model.set_params(**dict.fromkeys(unseeded, self.seed))
        keyword = _weight_keyword(model)
        weights = {keyword: sample_weight} if keyword and sample_weight is not None else {}
        model.fit(X, y, **weights, **more)
        return model

    def unfitted(self) -> Self:
        member = copy(self)
        member.model = clone(self.model)
        return member

    def has_seen(self, X: Table, y: Array) -> bool:
        """Return True if the fitted model is made of trees that were surely grown on these rows."""
        return has_seen(self.model, self.inputs(X), y)

    def posterior_std(self, X: Table) -> Array | None:
        *transformers, regressor = fitted_steps(self.model)
        if not offers_std(regressor):
            return None
        inputs = transform(transformers, self.inputs(X))
        return np.asarray(regressor.predict(inputs, return_std=True)[1])

    def bag_predictions(self, X: Table) -> Array | None:
        *transformers, ensemble = fitted_steps(self.model)
        # However a subclass fits, its bags are its own as long as it predicts with their mean.
        if not any(getattr(type(ensemble), "predict", None) is kind.predict for kind in _BAGGED):
            return None
        inputs = transform(transformers, self.inputs(X))
        inputs = inputs.tocsr() if issparse(inputs) else np.asarray(inputs)
        bags = ensemble.estimators_
        columns = getattr(ensemble, "estimators_features_", [slice(None)] * len(bags))
        return np.column_stack(
            [bag.predict(inputs[:, used]) for bag, used in zip(bags, columns, strict=True)]
        )

    def predict_if_added(self, training: Sample, X: Table, targets: Array) -> Array | None:
        form = self._closed_form(training)
        if form is None:
            return None
        inputs = np.asarray(transform(steps(self.model)[:-1], X), dtype=float)
        return form.predict_if_added(inputs, targets)

    def leave_one_out(self, training: Sample, subsets: Array) -> Array | None:
        form = self._closed_form(training)
        return None if form is None else form.leave_one_out(subsets)

    def _closed_form(self, training: Sample) -> ClosedForm | None:
        *transformers, regressor = steps(self.model)
        weights = training.sample_weight if self.takes_sample_weight else None
        # Metadata routing can send the weights to any step, or to none.
        routed = transformers and weights is not None and get_config()["enable_metadata_routing"]
        kind = None if routed else form_of(transformers, regressor)
        if kind is None:
            return None
        inputs = np.asarray(transform(transformers, self.view(training)))
        if inputs.ndim != 2:  # sparse
            return None
        weights = np.ones(len(training)) if weights is None else weights
        form = kind(regressor, inputs.astype(float, copy=False), training.y, weights)
        return form if form.is_exact() else None


class SklearnAdapter:
    def accepts(self, model: Any) -> bool:
        # Asked of the class too, because some estimators hide `predict` until they are fitted.
        predicts = hasattr(model, "predict") or hasattr(type(model), "predict")
        return predicts and hasattr(model, "get_params") and hasattr(model, "fit")

    def wrap(self, model: Any) -> Member:
        if hasattr(model, "__sklearn_tags__") and is_classifier(model):
            raise TypeError(f"{type(model).__name__} is a classifier. Members must be regressors.")
        return SklearnMember(model)


def _ignores_names(model: Any) -> bool:
    """Return whether X may go straight to LightGBM, which reads any table by position."""
    parts = [model, *getattr(model, "get_params", dict)().values()]
    selects = any(isinstance(part, ColumnTransformer) for part in parts)
    return not selects and any(comes_from(part, "lightgbm") for part in parts)


def _is_frozen(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return _is_frozen(model[-1])
    return isinstance(model, FrozenEstimator)


def _groups_keyword(model: Any) -> str | None:
    """Return the keyword by which `fit` hands groups to a search whose folds keep them whole."""
    prefix, final = _way_to_final(model)
    routing = get_routing_for_object(getattr(final, "cv", None))
    return f"{prefix}groups" if routing.consumes("split", ["groups"]) else None


def _weight_keyword(model: Any) -> str | None:
    """Return the keyword by which `fit` hands sample weights to the final regressor."""
    prefix, final = _way_to_final(model)
    declared = ModelAbilities.of(final).takes_sample_weight
    weighted = has_fit_parameter(final, "sample_weight") if declared is None else declared
    return f"{prefix}sample_weight" if weighted else None


def _way_to_final(model: Any) -> tuple[str, Any]:
    """Return the prefix that takes a keyword of `fit` to the final regressor, and that."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        prefix, final = _way_to_final(last)
        return prefix if get_config()["enable_metadata_routing"] else f"{name}__{prefix}", final
    if isinstance(model, TransformedTargetRegressor) and model.regressor is not None:
        return _way_to_final(model.regressor)
    return "", model
