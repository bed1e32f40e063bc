"""Fitted statsmodels results, from a formula or from a design matrix, as members."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit

from combiner import Member
from combiner.typing import Array, Table
from combiner_plugins.adapters.libraries import comes_from, in_order, pick_columns

_INVERSE_LINKS: dict[str, Any] = {
    "identity": np.positive,
    "log": np.exp,
    "logit": expit,
    "inversepower": np.reciprocal,
    "sqrt": np.square,
}
_LINKS_BY_MODEL = dict.fromkeys(
    ("OLS", "WLS", "GLS", "RLM", "QuantReg"), "identity"
) | dict.fromkeys(("Poisson", "NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson"), "log")

# For "exposure" or "offset": the column that holds it, and whether to take its logarithm first.
Terms: TypeAlias = tuple[tuple[str, str, bool], ...]


class Design:
    """Makes a model's design matrix from a table, adding the constant that tables lack."""

    def __init__(self, model: Any) -> None:
        self.names = _column_names(model)
        # For an array, statsmodels makes up the names x1, x2 and so on.
        self.by_name = not isinstance(model.data.orig_exog, np.ndarray)
        position = model.data.const_idx
        self.constant = None if position is None else int(position)
        has_rows = position is not None and model.exog is not None
        self.level = float(model.exog[0, position]) if has_rows else 1.0

    def __call__(self, X: Table, terms: Terms = ()) -> Array:
        if self.by_name and isinstance(X, pd.DataFrame):
            X = pick_columns(X, [name for j, name in enumerate(self.names) if j != self.constant])
        elif terms and X.shape[1] > len(self.names) - (self.constant is not None):
            table = pd.DataFrame(X)  # The columns of the terms are not part of the design.
            X = table.drop(columns=list(in_order(table, [column for _, column, _ in terms])))
        matrix = pd.DataFrame(X).to_numpy(dtype=float, na_value=np.nan)
        if self.constant is not None and matrix.shape[1] == len(self.names) - 1:
            matrix = np.insert(matrix, self.constant, self.level, axis=1)
        if matrix.shape[1] != len(self.names):
            raise ValueError(f"it takes the columns {self.names[:20]}, and X has {X.shape[1]}.")
        return matrix


def _column_names(model: Any) -> list[str]:
    """Return the design's names. `xnames` names every parameter, a dispersion included."""
    if isinstance(model.data.orig_exog, pd.DataFrame):
        return list(map(str, model.data.orig_exog.columns))
    if model.data.xnames is None:
        raise TypeError("These results lost their columns' names to remove_data(). Leave it out.")
    names = [name for name in map(str, model.data.xnames) if not name.startswith("inflate_")]
    extra = getattr(model, "k_extra", 0)
    return names[: len(names) - extra if model.exog is None else np.shape(model.exog)[-1]]


def _find_terms(model: Any) -> Terms:
    """Find the columns of the exposure and the offset, which `predict` would silently leave out."""
    terms = []
    for kind in ("exposure", "offset"):
        values = getattr(model, kind, None)
        # After `remove_data` the values are None. Count models have the attribute only if used.
        is_count = comes_from(model, "statsmodels", "CountModel")
        removed = getattr(model, f"_has_{kind}", is_count and hasattr(model, kind))
        if np.any(values) if values is not None else removed:
            terms.append((kind, *_source(model, kind, values)))
    return tuple(terms)


def _source(model: Any, kind: str, values: Array | None) -> tuple[str, bool]:
    name, frame = getattr(model, f"_{kind}_name", None), getattr(model.data, "frame", None)
    if isinstance(frame, pd.DataFrame) and values is not None:
        # A formula keeps its table, so the values can be checked. An exposure is kept as its log.
        dropped = getattr(model.data, "missing_row_idx", [])
        table = frame.iloc[np.delete(np.arange(len(frame)), dropped)].select_dtypes("number")
        for label in sorted(table, key=lambda label: label != name):
            column = table[label].to_numpy(dtype=float, na_value=np.nan)
            logs = np.log(np.where(column > 0, column, np.nan))
            if logs.shape == np.shape(values) and np.allclose(logs, values):
                return str(label), kind == "offset"
            if kind == "offset" and logs.shape == np.shape(values) and np.allclose(column, values):
                return str(label), False
    # An offset's name tells too little, as np.log(table["years"]) is still named "years".
    elif kind == "exposure" and name is not None:
        return str(name), False
    raise TypeError(
        f"This {type(model).__name__} was fitted with an {kind}, and does not say which column "
        f"held it. Fit it from a formula whose table has that column, or pass a function such as "
        f"lambda X: results.predict(..., {kind}=X[...])."
    )


def _read_terms(terms: Terms, X: Table) -> dict[str, Array]:
    found = {}
    for kind, column, logged in terms:
        if column not in map(str, getattr(X, "columns", ())):
            raise ValueError(
                f"it has an {kind}, so X must be a DataFrame with the column {column!r}."
            )
        values = in_order(pd.DataFrame(X), [column]).to_numpy(dtype=float, na_value=np.nan)[:, 0]
        found[kind] = np.log(values) if logged else values
    return found


class LinearResults:
    """What a model file keeps of linear and generalised linear results: enough to predict."""

    terms: Terms = ()

    def __init__(self, design: Design, params: Array, link: str, terms: Terms = ()) -> None:
        self.design, self.params, self.link, self.terms = design, params, link, terms

    @np.errstate(divide="ignore")  # An exposure of zero rightly gives zero.
    def predict(self, X: Table) -> Array:
        given = _read_terms(self.terms, X)
        shift = given.get("offset", 0) + np.log(given.get("exposure", 1))
        linear = self.design(X, self.terms) @ self.params + shift
        return np.asarray(_INVERSE_LINKS[self.link](linear))


class StatsmodelsMember(Member):
    terms: Terms = ()

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.terms = _find_terms(model.model)
        self.design = None if _has_formula(model) else Design(model.model)

    @np.errstate(divide="ignore")
    def predict(self, X: Table) -> Any:
        if isinstance(self.model, LinearResults):  # It has been through a model file.
            return self.model.predict(X)
        given = _read_terms(self.terms, X)
        if self.design:
            return self.model.predict(self.design(X, self.terms), **given)
        if not isinstance(X, pd.DataFrame):
            raise ValueError("its formula names columns, so X must be a DataFrame.")
        # statsmodels drops the rows with gaps and restores them by label, so labels must differ.
        X = X.reset_index(drop=True)
        predictions = np.array(self.model.predict(X), dtype=float)
        whole = ~np.isnan(predictions)
        if given and whole.any():  # It does not drop those rows' exposures.
            given = {kind: values[whole] for kind, values in given.items()}
            predictions[whole] = self.model.predict(X[whole], **given)
        return predictions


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
        design = Design(inner)
        slopes = np.asarray(model.params, dtype=float)[: len(design.names)]  # less any dispersion
        return LinearResults(design, slopes, link, _find_terms(inner))


def _has_formula(results: Any) -> bool:
    return getattr(getattr(results, "model", None), "formula", None) is not None
