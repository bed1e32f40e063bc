"""The plugin contract. Plugins need not inherit from anything here.

Each protocol holds the methods that a kind of plugin must have, and the matching `...Abilities`
lists what else it may offer. A model is any regressor.
"""

from typing import Any, Protocol

from combiner.abilities import (
    AdapterAbilities,
    EstimatorAbilities,
    LossAbilities,
    ModelAbilities,
    RuleAbilities,
)
from combiner.evidence import Reference
from combiner.members import Member
from combiner.rows import Rows
from combiner.scores import Scores
from combiner.typing import Array

__all__ = [
    "Adapter",
    "AdapterAbilities",
    "EstimatorAbilities",
    "LossAbilities",
    "LossFunction",
    "ModelAbilities",
    "ReliabilityEstimator",
    "Rule",
    "RuleAbilities",
    "Scores",
]


class Adapter(Protocol):
    """Wraps one library's models as members."""

    def accepts(self, model: Any) -> bool: ...

    def wrap(self, model: Any) -> Member: ...


class LossFunction(Protocol):
    """Gives each row's loss, which is least where the prediction equals the target."""

    def __call__(self, y: Array, prediction: Array, /) -> Array: ...


class ReliabilityEstimator(Protocol):
    """Scores each member on each row. Larger is less reliable, and NaN is no opinion.

    The engine scores the reference rows with copies fitted without them.
    """

    def fit(self, reference: Reference) -> Any: ...

    def estimate(self, rows: Rows) -> Array: ...


class Rule(Protocol):
    """Gives each row non-negative weights of shape (rows, members). The engine normalises them.

    The engine weights the reference rows with copies fitted without them.
    """

    def fit(self, reference: Reference, scores: Scores) -> Any: ...

    def weights(self, rows: Rows, scores: Scores) -> Array: ...
