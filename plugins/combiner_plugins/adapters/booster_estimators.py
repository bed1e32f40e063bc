"""The boosting libraries' scikit-learn classes, alone or in pipelines: seeded, quiet, fileless."""

import warnings
from copy import copy
from typing import Any, Self

from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator

from combiner import Member
from combiner.typing import Array, Table
from combiner_plugins.adapters.booster_inputs import (
    catboost_inputs,
    lightgbm_inputs,
    xgboost_inputs,
)
from combiner_plugins.adapters.early_stopping import (
    EarlyStopped,
    copy_booster,
    fit_booster,
    stops_early,
)
from combiner_plugins.adapters.libraries import booster_library, comes_from
from combiner_plugins.adapters.pipelines import fitted_steps, steps
from combiner_plugins.adapters.scikit_learn import SklearnAdapter, SklearnMember

_PREFIXES = {"lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}


def calm_settings(library: str, given: dict[str, Any], seed: int) -> dict[str, Any]:
    """Return the settings for a seeded, silent fit, less those that the user gave by any name."""
    wanted: dict[tuple[str, ...], Any] = {("random_state", "random_seed", "seed"): seed}
    if library == "lightgbm":
        wanted["verbose", "verbosity"] = -1
        # Else LightGBM times both ways of summing and takes the faster, which changes rounding.
        wanted["force_col_wise", "force_row_wise"] = True
        # Zero obeys OpenMP's limit, which joblib sets in workers. The default takes every core.
        wanted["n_jobs", "num_threads", "num_thread", "nthread", "nthreads"] = 0
    elif library == "catboost":
        wanted["verbose", "silent", "logging_level", "verbose_eval"] = False
        wanted["allow_writing_files", "train_dir", "save_snapshot"] = False
    return {
        names[0]: value
        for names, value in wanted.items()
        if all(given.get(name) is None for name in names)
    }


def _boosters(model: Any) -> dict[str, Any]:
    """Return the boosters in a model by their parameters' names, or the model itself under ""."""
    parts = {"": model} if booster_library(model) else model.get_params()
    return {
        key: part
        for key, part in parts.items()
        if booster_library(part) and hasattr(part, "set_params")
    }


def _reader(model: Any) -> Any:
    """Return the fitted step that gets X as it is given."""
    first = fitted_steps(model)[0]
    return _reader(first.regressor_) if isinstance(first, TransformedTargetRegressor) else first


class BoosterEstimatorMember(SklearnMember):
    def inputs(self, X: Table) -> Any:
        if self.trainable or not self.by_name:
            return X
        reader = _reader(self.model)
        # Of the class itself, since a user's subclass may prepare the rows in its own way.
        library = type(reader).__module__.partition(".")[0]
        if library == "catboost":
            return catboost_inputs(reader, X)
        if library == "xgboost" and reader.booster != "gblinear":
            return xgboost_inputs(reader.get_booster(), X)
        if library == "lightgbm":
            return lightgbm_inputs(reader.booster_, X)
        return super().inputs(X)

    def predict(self, X: Table) -> Any:
        if self.trainable:
            return self.model.predict(X)
        with warnings.catch_warnings():  # The columns were matched before their names were lost.
            warnings.filterwarnings("ignore", "X does not have valid feature names, but LGBM")
            return super().predict(X)

    def unfitted(self) -> Self:
        if not booster_library(self.model):
            return super().unfitted()
        member = copy(self)
        member.model = copy_booster(self.model)
        return member

    def fit_model(self, X: Table, y: Array, sample_weight: Array | None) -> Any:
        calm = self.unfitted()
        # What cloning has left as it was, such as a frozen booster, is the user's own.
        shared = {id(booster) for booster in _boosters(self.model).values()}
        for key, booster in _boosters(calm.model).items():
            if id(booster) in shared:
                continue
            library = str(booster_library(booster))
            booster.set_params(**calm_settings(library, booster.get_params(), self.seed))
            if not key:
                return fit_booster(booster, X, y, sample_weight, self.seed)
            holder = calm.model.get_params().get(key.rpartition("__")[0])
            if stops_early(booster) and not isinstance(holder, EarlyStopped):
                calm.model.set_params(**{key: EarlyStopped(booster, self.seed)})
        return SklearnMember.fit_model(calm, X, y, sample_weight)


class BoosterEstimatorAdapter(SklearnAdapter):
    def accepts(self, model: Any) -> bool:
        if isinstance(model, type) or not super().accepts(model):
            return False
        # A frozen model shows no parameters but the model itself.
        frozen = isinstance(model, FrozenEstimator) and self.accepts(model.estimator)
        return frozen or bool(_boosters(model))

    def wrap(self, model: Any) -> Member:
        last = steps(model)[-1]
        while isinstance(last, FrozenEstimator):
            last = steps(last.estimator)[-1]
        # By name, as rankers and older CatBoost classifiers carry no tags that say so.
        for library, prefix in _PREFIXES.items():
            for kind in ("Classifier", "Ranker"):
                if comes_from(last, library, prefix + kind):
                    raise TypeError(
                        f"{prefix}{kind} is a {kind.lower()}. Members must be regressors."
                    )
        super().wrap(model)  # It refuses the other classifiers.
        return BoosterEstimatorMember(model)
