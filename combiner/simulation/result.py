"""What a comparison found."""

from dataclasses import dataclass

import pandas as pd

from combiner.engine.gains import SIGNIFICANCE, measure_name
from combiner.losses import Loss
from combiner.simulation.statistics import summarise
from combiner.simulation.unseen import UnseenRows
from combiner.simulation.verdicts import Gain, say_gain, say_one_member, say_p, say_size


@dataclass(eq=False, repr=False, kw_only=True)
class Comparison:
    """The result of `combiner.compare`. Print it to see the verdict and the main figures.

    Attributes
    ----------
    results : DataFrame
        A line for each `split`, `kind` and `method`, with `rmse`, `mae`, `coverage`,
        `width`, `interval_score`, `error_correlation`, `seconds` and, if it raised, its `failure`.
        A rule's `uncorrected` is its error without the correction.
    lead : str
        The rule that the verdict, the interval methods and the plots are about.
    loss : Loss
        What the methods were judged by. Under any loss but the squared error, gains are in its
        mean, which is the column `loss`.
    design : str
        How the rows were split, in words.
    overlap : float
        Test rows over training rows where splits share a table, and 0 for fresh draws.
    confidence_level : float
        The level of the prediction intervals.
    unseen : UnseenRows or None
        The test rows, with the lead rule's weights and errors.
    """

    results: pd.DataFrame
    lead: str
    design: str
    overlap: float
    confidence_level: float
    unseen: UnseenRows | None
    loss: Loss = Loss()

    def summary(self) -> pd.DataFrame:
        """Return each method's means over the splits, and its gains over the baselines.

        Returns
        -------
        DataFrame indexed by kind and method, with the best of each kind first
            `gain` is the share of global weights' RMSE that a method saves, with a 95% confidence
            interval (`gain_low`, `gain_high`) and a two-sided `p_value`. `gain_over_best` is the
            same against the best single member. A rule's gain divides into `gain_of_weights`, which
            has its own `weights_p_value`, and `gain_of_correction`.

            An interval method's gain is in interval score, against constant width. An addition's
            is against the lead rule without it.

            `rank` is the mean rank within the kind. Where the truth is known, `regret` is the RMSE
            above the oracle's. Under another loss, its mean stands for the RMSE throughout.
        """
        return summarise(self.results, self.overlap, self.lead)

    @property
    def failures(self) -> dict[tuple[str, str], str]:
        """The first error of each method that raised one, by kind and name."""
        failed = self.results.dropna(subset="failure").drop_duplicates(["kind", "method"])
        keys = zip(failed["kind"], failed["method"], strict=True)
        return dict(zip(keys, failed["failure"], strict=True))

    @property
    def locality_helped(self) -> bool:
        """Whether the lead rule beat global weights at the 5% level, even by its weights alone."""
        gain = self._gain(self._lead_line())
        return gain.is_sure and gain.weights_are_sure

    def verdict(self) -> str:
        """Say in words whether local weighting and any additions helped, and how surely."""
        line, summary, measure = self._lead_line(), self.summary(), measure_name(self.loss)
        if line["splits"] < 2 or self.unseen is None:
            return f"There is no verdict: the rule {self.lead!r} finished fewer than two splits."
        if pd.isna(line["gain"]):
            return "There is nothing to gain: constant weights already make no error."
        if self.unseen.weights.shape[1] == 1:
            sentences = [say_one_member(line["gain"], _sureness(line), measure)]
        else:
            sentences = [say_gain(self._gain(line), _sureness(line), measure)]
        for (kind, name), added in zip(
            summary.index, (row for _, row in summary.iterrows()), strict=True
        ):
            if kind == "addition" and added["splits"] >= 2:
                outcome = "helped" if added["gain"] > 0 else "hurt"
                outcome = outcome if added["p_value"] < SIGNIFICANCE else "made no clear difference"
                size = say_size(added["gain"], measure).replace("its", "the", 1)
                sentences.append(
                    f"Adding {name} {outcome}: {size} without it ({_sureness(added)})."
                )
        return " ".join(sentences)

    def _gain(self, line: pd.Series) -> Gain:
        total, of_weights = line["gain"], line["gain_of_weights"]
        return Gain(
            total,
            of_weights,
            bool(total > 0 and line["p_value"] < SIGNIFICANCE),
            bool(of_weights > 0 and line["weights_p_value"] < SIGNIFICANCE),
            0.0 if self.unseen is None else float(self.unseen.weights.std().max()),
        )

    def _lead_line(self) -> pd.Series:
        summary = self.summary()
        return summary.iloc[list(summary.index).index(("rule", self.lead))]

    def __repr__(self) -> str:
        shown = [
            "rmse",
            "loss",
            "gain",
            "gain_low",
            "gain_high",
            "gain_of_weights",
            "rank",
            "coverage",
            "width",
        ]
        table = self.summary().filter(shown).to_string(float_format="{:.3g}".format, na_rep="")
        return f"{self.verdict()}\nRule {self.lead!r}, {self.design}.\n\n{table}"


def _sureness(line: pd.Series) -> str:
    bounds = f"{line['gain_low']:+.1%} to {line['gain_high']:+.1%}"
    return f"95% confidence interval of the gain {bounds}, {say_p(line['p_value'])}"
