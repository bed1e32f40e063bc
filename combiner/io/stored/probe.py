"""A few rows and a model's answers on them, which show whether it works as when it was saved."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from combiner.engine.estimator import Combiner
from combiner.typing import Array, Table

# Room for single precision on another processor, as a share of the answers' range and size.
RANGE_TOLERANCE, SIZE_TOLERANCE = 1e-4, 1e-6


def probe_rows(model: Any) -> Table | None:
    """Return the model's own probe rows, or else random numbers if it can predict from those."""
    if isinstance(model, Combiner):
        return model.probe_rows_
    try:
        numbers = np.random.default_rng(0).normal(size=(8, model.n_features_in_))
        names = getattr(model, "feature_names_in_", None)
        rows = numbers if names is None else pd.DataFrame(numbers, columns=names)
        answers(model, rows)
    except (AttributeError, TypeError, ValueError):
        return None
    return rows


def answers(model: Any, rows: Table | None) -> dict[str, Array]:
    """Return what the model and each of its members say of the rows, by who says it."""
    if rows is None:
        return {}
    found = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if isinstance(model, Combiner):
            for name, lines in model.explain(rows).groupby("member", sort=False):
                if name in model.named_estimators_:
                    found[f"the member {name!r}"] = lines["prediction"].to_numpy(float)
            found["the expected error"] = model.predict_error(rows)
        found["the prediction"] = np.asarray(model.predict(rows))
    return found


def check_answers(model: Any, rows: Table | None, expected: dict[str, Array]) -> None:
    found = answers(model, rows)
    for who, before in expected.items():
        if not _agree(found[who], before):
            raise ValueError(
                f"{who} does not give the same numbers after loading as before saving."
            )


def _agree(now: Array, before: Array) -> bool:
    if now.shape != before.shape or before.dtype.kind != "f":
        return np.array_equal(now, before)
    finite = before[np.isfinite(before)]
    margin = RANGE_TOLERANCE * np.ptp(finite) if finite.size else 0.0
    return np.allclose(now, before, rtol=SIZE_TOLERANCE, atol=margin, equal_nan=True)
