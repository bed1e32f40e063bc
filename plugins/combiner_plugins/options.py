"""The one check of a parameter that `sklearn.utils.check_scalar` lacks: it lets NaN pass."""

from numbers import Real
from typing import Any

import numpy as np


def check_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number above 0, not {value!r}.")
