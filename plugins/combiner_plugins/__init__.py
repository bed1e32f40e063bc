"""The plugins that ship with combiner. They arrive through an entry point, as anyone's do."""

from combiner_plugins.adapters import combiner_model_adapters
from combiner_plugins.losses import combiner_losses
from combiner_plugins.models import combiner_models
from combiner_plugins.parts import PARTS
from combiner_plugins.reliability import combiner_reliability_estimators
from combiner_plugins.rules import combiner_rules

__all__ = [
    "PARTS",
    "combiner_losses",
    "combiner_model_adapters",
    "combiner_models",
    "combiner_reliability_estimators",
    "combiner_rules",
]
