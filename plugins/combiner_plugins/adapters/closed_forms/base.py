"""What every closed form starts from."""

from dataclasses import dataclass
from typing import Any

from combiner.typing import Array


@dataclass
class ClosedForm:
    """A fitted regressor, with the inputs, targets and weights that it was fitted on.

    The last two methods are those of `combiner.Member`, for inputs as they reach the regressor.
    """

    model: Any
    inputs: Array
    y: Array
    weights: Array

    def is_exact(self) -> bool:
        """Return whether the formulas hold for the model's settings."""
        raise NotImplementedError

    def predict_if_added(self, X: Array, targets: Array) -> Array:
        raise NotImplementedError

    def leave_one_out(self, subsets: Array) -> Array:
        raise NotImplementedError
