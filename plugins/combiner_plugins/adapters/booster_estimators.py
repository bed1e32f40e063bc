"""The boosting libraries' scikit-learn classes, alone or in pipelines: seeded, quiet, fileless."""

from copy import copy
from typing import Any, Self

from combiner import Member
from combiner.typing import Array, Table
from combiner_plugins.adapters.libraries import comes_from
from combiner_plugins.adapters.scikit_learn import SklearnAdapter, SklearnMember


def calm_settings(library: str, given: dict[str, Any], seed: int) -> dict[str, Any]:
    """Return the settings for a seeded, silent fit, less those that the user gave by any name."""
    wanted: dict[tuple[str, ...], Any] = {("random_state", "random_seed", "seed"): seed}
    if library == "lightgbm":
        wanted["verbose", "verbosity"] = -1
        # Else LightGBM times both ways of summing and takes the faster, which changes rounding.
        wanted["force_col_wise", "force_row_wise"] = True
        # Zero obeys OpenMP's limit, which joblib sets in workers. The default takes every core.
        wanted["n_jobs", "num_threads", "nthread"] = 0
    elif library == "catboost":
        wanted["verbose", "silent", "logging_level", "verbose_eval"] = False
        wanted["allow_writing_files", "train_dir", "save_snapshot"] = False
    return {
        names[0]: value
        for names, value in wanted.items()
        if all(given.get(name) is None for name in names)
    }


def _library(model: Any) -> str | None:
    return next((n for n in ("lightgbm", "xgboost", "catboost") if comes_from(model, n)), None)


def _boosters(model: Any) -> list[tuple[str, Any]]:
    parts = [model] if _library(model) else model.get_params().values()
    return [
        (library, part)
        for part in parts
        if (library := _library(part)) and hasattr(part, "set_params")
    ]


class BoosterEstimatorMember(SklearnMember):
    def unfitted(self) -> Self:
        if _library(self.model) != "catboost":
            return super().unfitted()
        # `clone` fails on it once it has `cat_features`, since it copies its parameters.
        member = copy(self)
        member.model = type(self.model)().set_params(**self.model.get_params())
        return member

    def fit_model(self, X: Table, y: Array, sample_weight: Array | None) -> Any:
        calm = self.unfitted()
        # What cloning has left as it was, such as a frozen booster, is the user's own.
        shared = {id(booster) for _, booster in _boosters(self.model)}
        for library, booster in _boosters(calm.model):
            if id(booster) not in shared:
                booster.set_params(**calm_settings(library, booster.get_params(), self.seed))
        if _library(self.model) == "catboost":
            return calm.model.fit(X, y, sample_weight=sample_weight)
        return SklearnMember.fit_model(calm, X, y, sample_weight)


class BoosterEstimatorAdapter(SklearnAdapter):
    def accepts(self, model: Any) -> bool:
        return not isinstance(model, type) and super().accepts(model) and bool(_boosters(model))

    def wrap(self, model: Any) -> Member:
        if comes_from(model, "catboost", "CatBoostClassifier"):  # Older ones carry no tags.
            raise TypeError("CatBoostClassifier is a classifier. Members must be regressors.")
        super().wrap(model)  # It refuses the other classifiers.
        return BoosterEstimatorMember(model)
