"""scikit-learn's parameter protocol for an estimator whose `estimators` lists named members."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

from sklearn.base import BaseEstimator, clone

from combiner.engine.folds import is_prefit
from combiner.engine.specs import make_members, named
from combiner.registry import make_model


class MemberParameters(BaseEstimator):
    """Gives `get_params` and `set_params` the keys `member` and `member__parameter`."""

    estimators: Any
    cv: Any

    def _listed(self) -> dict[str, Any]:
        listed = self.estimators
        if isinstance(listed, Mapping):
            return dict(listed)
        try:
            return dict(named(listed)) if isinstance(listed, list | tuple) else {}
        except ValueError:  # `fit` reports it; scikit-learn wants no checks before then
            return {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)
        for name, model in self._listed().items() if deep else ():
            params.setdefault(name, model)
            if hasattr(model, "get_params") and not isinstance(model, type):
                params |= {f"{name}__{key}": value for key, value in model.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        own = super().get_params(deep=False)
        super().set_params(**{k: v for k, v in params.items() if k.partition("__")[0] in own})
        listed = self._listed()
        # Sorting puts a new member before its own parameters.
        for key in sorted(key for key in params if key.partition("__")[0] not in own):
            name, _, parameter = key.partition("__")
            if name not in listed:
                raise ValueError(
                    f"Invalid parameter {key!r} for {type(self).__name__}. The parameters are "
                    f"{list(own)}, and the members listed in estimators are {list(listed)}."
                )
            listed[name] = (
                self._changed(name, listed[name], parameter, params[key])
                if parameter
                else params[key]
            )
            self.estimators = list(listed.items())
        return self

    def _changed(self, name: str, model: Any, parameter: str, value: Any) -> Any:
        model = make_model(model) if isinstance(model, str) else model
        (member,) = make_members([(name, model)], prefit=is_prefit(self.cv), seed=0)
        if not member.trainable or not hasattr(model, "set_params"):
            raise ValueError(
                f"Cannot set {parameter!r} of the member {name!r}: it is used as it is, "
                "and is not refitted with parameters."
            )
        model = clone(model)
        model.set_params(**{parameter: value})
        return model

    def __sklearn_clone__(self) -> Self:
        """Copy the settings and share the members: `fit` never changes one, and some are fitted."""
        bare = copy(self)
        bare.estimators = None
        twin: Self = BaseEstimator.__sklearn_clone__(bare)
        listed = self.estimators
        twin.estimators = copy(listed) if isinstance(listed, list | dict) else listed
        return twin
