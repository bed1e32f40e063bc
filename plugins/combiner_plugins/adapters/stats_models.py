"""Fitted statsmodels results, from a formula or from a design matrix, as members."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from combiner import Member
from combiner.typing import Array, Table
from combiner_plugins.adapters.libraries import comes_from, pick_columns

_INVERSE_LINKS: dict[str, Any] = {
    "identity": np.positive,
    "log": np.exp,
    "logit": expit,
    "inversepower": np.reciprocal,
    "sqrt": np.square,
}
_LINKS_BY_MODEL = dict.fromkeys(("OLS", "WLS", "GLS", "RLM", "QuantReg"), "identity") | {
    "Poisson": "log"
}


class Design:
    """Makes a model's design matrix from a table, adding the constant that tables lack."""

    def __init__(self, model: Any) -> None:
        self.names = list(map(str, model.data.xnames))
        # For an array, statsmodels makes up the names x1, x2 and so on.
        self.by_name = not isinstance(model.data.orig_exog, np.ndarray)
        position = model.data.const_idx
        self.constant = None if position is None else int(position)
        has_rows = position is not None and model.exog is not None
        self.level = float(model.exog[0, position]) if has_rows else 1.0

    def __call__(self, X: Table) -> Array:
        if self.by_name and isinstance(X, pd.DataFrame):
            X = pick_columns(X, [name for j, name in enumerate(self.names) if j != self.constant])
        matrix = pd.DataFrame(X).to_numpy(dtype=float, na_value=np.nan)
        if self.constant is not None and matrix.shape[1] == len(self.names) - 1:
            matrix = np.insert(matrix, self.constant, self.level, axis=1)
        if matrix.shape[1] != len(self.names):
            raise ValueError(f"it takes the columns {self.names[:20]}, and X has {X.shape[1]}.")
        return matrix


class LinearResults:
    """What a model file keeps of linear and generalised linear results: enough to predict."""

    def __init__(self, design: Design, params: Array, link: str) -> None:
        self.design, self.params, self.link = design, params, link

    def predict(self, X: Table) -> Array:
        return np.asarray(_INVERSE_LINKS[self.link](self.design(X) @ self.params))


class StatsmodelsMember(Member):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.design = None if _has_formula(model) else Design(model.model)

    def predict(self, X: Table) -> Any:
        if isinstance(self.model, LinearResults):  # It has been through a model file.
            return self.model.predict(X)
        if self.design:
            return self.model.predict(self.design(X))
        if not isinstance(X, pd.DataFrame):
            raise ValueError("its formula names columns, so X must be a DataFrame.")
        # statsmodels drops the rows with gaps and restores them by label, so labels must differ.
        return self.model.predict(X.reset_index(drop=True))


class StatsmodelsAdapter:
    def accepts(self, model: Any) -> bool:
        return comes_from(model, "statsmodels")

    def wrap(self, model: Any) -> Member:
        if not hasattr(model, "params") or not hasattr(model, "model"):
            raise TypeError(f"This {type(model).__name__} is not fitted. Pass what fit() returns.")
        if comes_from(model.model, "statsmodels.tsa"):
            raise TypeError(
                f"{type(model.model).__name__} predicts from time steps, not from rows. "
                "Put its forecasts in a column of X, and pass a Column."
            )
        return StatsmodelsMember(model)

    def storable(self, model: Any) -> LinearResults:
        cure = "Put its predictions in a column of X, and pass a Column."
        if _has_formula(model):
            raise TypeError(f"a formula is Python code, which a model file never runs. {cure}")
        inner = getattr(model, "model", model)
        family = getattr(inner, "family", None)
        kind = type(inner).__name__
        link = type(family.link).__name__.lower() if kind == "GLM" and family else None
        link = link or _LINKS_BY_MODEL.get(kind, "")
        if link not in _INVERSE_LINKS or inner is model:
            raise TypeError(f"a model file cannot hold this {kind} of statsmodels. {cure}")
        return LinearResults(Design(inner), np.asarray(model.params, dtype=float), link)


def _has_formula(results: Any) -> bool:
    return getattr(getattr(results, "model", None), "formula", None) is not None
