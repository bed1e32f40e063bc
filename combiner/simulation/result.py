"""What a comparison found."""

from dataclasses import dataclass

import pandas as pd

from combiner.engine.summaries import SIGNIFICANCE
from combiner.simulation.statistics import say_gain, say_p, summarise
from combiner.simulation.unseen import UnseenRows


@dataclass(eq=False, repr=False, kw_only=True)
class Comparison:
    """The result of `combiner.compare`.

    Attributes
    ----------
    results : DataFrame
        Tidy: a line for each `split`, `kind` and `method`, with `rmse`, `mae`, `coverage`,
        `width`, `interval_score`, `error_correlation`, `seconds` and, if it raised, its `failure`.
    lead : str
        The rule that the verdict, the interval methods and the plots are about.
    measure : str
        What gains are measured in. Under a loss other than the squared error that is its mean,
        which the results have as the column `loss`.
    design : str
        How the rows were split, in words.
    overlap : float
        Test rows over training rows where splits share a table, and 0 for fresh draws.
    confidence_level : float
        Of the prediction intervals.
    unseen : UnseenRows or None
        Test rows with the lead rule's weights and errors.
    """

    results: pd.DataFrame
    lead: str
    design: str
    overlap: float
    confidence_level: float
    unseen: UnseenRows | None
    measure: str = "RMSE"

    def summary(self) -> pd.DataFrame:
        """Return each method's means over the splits, indexed by kind and method, best first.

        `gain` is the share of global weights' RMSE that a method saves, with a 95% confidence
        interval (`gain_low`, `gain_high`) and a two-sided `p_value`; `gain_over_best` is the same
        against the best single member. An interval method's `gain` is in interval score, against
        constant width. `rank` is the mean rank within the kind, and `regret`, where the truth is
        known, the RMSE above the oracle's.
        """
        return summarise(self.results, self.overlap)

    @property
    def failures(self) -> dict[tuple[str, str], str]:
        """The first error of each method that raised one, by kind and name."""
        failed = self.results.dropna(subset="failure").drop_duplicates(["kind", "method"])
        keys = zip(failed["kind"], failed["method"], strict=True)
        return dict(zip(keys, failed["failure"], strict=True))

    @property
    def locality_helped(self) -> bool:
        """Whether the lead rule beat global weights at the 5% significance level."""
        line = self._lead_line()
        return bool(line["gain"] > 0 and line["p_value"] < SIGNIFICANCE)

    def verdict(self) -> str:
        """Say in a sentence whether local weighting helped, by how much, and how surely."""
        line = self._lead_line()
        if line["splits"] < 2 or self.unseen is None:
            return f"There is no verdict: the rule {self.lead!r} finished fewer than two splits."
        if pd.isna(line["gain"]):
            return "There is nothing to gain: fixed weights already make no error."
        bounds = f"{line['gain_low']:+.1%} to {line['gain_high']:+.1%}"
        sureness = f"95% confidence interval of the gain {bounds}, {say_p(line['p_value'])}"
        spread = float(self.unseen.weights.std().max())
        return say_gain(line["gain"], self.locality_helped, sureness, spread, self.measure)

    def _lead_line(self) -> pd.Series:
        summary = self.summary()
        return summary.iloc[list(summary.index).index(("rule", self.lead))]

    def __repr__(self) -> str:
        shown = ["rmse", "loss", "gain", "gain_low", "gain_high", "rank", "coverage", "width"]
        table = self.summary().filter(shown).to_string(float_format="{:.3g}".format, na_rep="")
        return f"{self.verdict()}\nRule {self.lead!r}, {self.design}.\n\n{table}"
