"""The boosting libraries' scikit-learn classes, alone or in pipelines: seeded, quiet, fileless."""

from copy import copy
from typing import Any

from sklearn.base import clone

from combiner import Member
from combiner.typing import Array, Table
from combiner_plugins.adapters.libraries import comes_from
from combiner_plugins.adapters.scikit_learn import SklearnAdapter, SklearnMember


def calm_settings(library: str, given: dict[str, Any], seed: int) -> dict[str, Any]:
    """Return a seed and the settings for silence, less those that the user gave by any name."""
    wanted: dict[tuple[str, ...], Any] = {("random_state", "random_seed", "seed"): seed}
    if library == "lightgbm":
        wanted["verbose", "verbosity"] = -1
        # Else LightGBM times both ways of summing and takes the faster, which changes rounding.
        wanted["force_col_wise", "force_row_wise"] = True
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
    def fit_model(self, X: Table, y: Array, sample_weight: Array | None) -> Any:
        if _library(self.model) == "catboost":
            # `clone` fails on it once it has `cat_features`, since it copies its parameters.
            given = self.model.get_params()
            model = type(self.model)(given) if _is_base(self.model) else type(self.model)(**given)
            model.set_params(**calm_settings("catboost", given, self.seed))
            return model.fit(X, y, sample_weight=sample_weight)
        calm = copy(self)
        calm.model = clone(self.model)
        for library, booster in _boosters(calm.model):
            booster.set_params(**calm_settings(library, booster.get_params(), self.seed))
        return SklearnMember.fit_model(calm, X, y, sample_weight)


def _is_base(model: Any) -> bool:
    return type(model).__name__ == "CatBoost"


class BoosterEstimatorAdapter(SklearnAdapter):
    def accepts(self, model: Any) -> bool:
        return not isinstance(model, type) and super().accepts(model) and bool(_boosters(model))

    def wrap(self, model: Any) -> Member:
        super().wrap(model)  # It refuses classifiers.
        return BoosterEstimatorMember(model)
