"""Comparisons of ways to combine models, on a user's table or on simulated data."""

from combiner.simulation.comparison import compare
from combiner.simulation.result import Comparison
from combiner.simulation.scenarios import SCENARIOS
from combiner.simulation.splits import Dataset

__all__ = ["SCENARIOS", "Comparison", "Dataset", "compare"]
