"""Renders the findings as one HTML file that fetches nothing and runs nothing."""

import io
import os
import warnings
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from combiner.atomic import atomic_path
from combiner.engine.estimator import Combiner
from combiner.report.findings import Findings, find, of_new_rows
from combiner.report.quality_plots import plot_coverage, plot_errors, plot_leaderboard
from combiner.report.time_plots import plot_coverage_over_time, plot_weights_over_time
from combiner.report.trust_plots import plot_trust_map, plot_weights
from combiner.simulation.measures import error_correlation
from combiner.simulation.result import Comparison
from combiner.simulation.tables import cell, readable
from combiner.simulation.verdicts import say_regions

WEIGHT_PLOTS = 4
LEAST_RELIABLE = 10
# A comparison's rules get a second table for these, so that the leaderboard fits the page.
DETAILS = ["coverage", "width", "interval_score", "error_correlation", "seconds"]


def write_report(
    source: Combiner | Comparison,
    path: str | os.PathLike[str],
    target: str = "y",
    *,
    rows: tuple[Any, Any] | None = None,
) -> None:
    """Write an HTML page that shows who is trusted where, and how well errors and intervals hold.

    The page fetches nothing and runs no script. It is written completely or not at all. It shows
    values from the table, so share it only with those who may see them.

    Parameters
    ----------
    source : Combiner or Comparison
        A fitted model, or the result of `combiner.compare`.
    path : path-like
    target : str, default="y"
        What to call the predicted quantity.
    rows : (X, y), optional
        New rows on which to judge a fitted model, in place of its held-out ones.

    Examples
    --------
    Write the page for a model of simulated data, and save one of its plots alone.

    >>> from sklearn.datasets import make_friedman1
    >>> from combiner import Combiner
    >>> from combiner.report import plot_leaderboard, write_report
    >>> X, y = make_friedman1(100, random_state=0)
    >>> model = Combiner(["ridge", "knn"], rule="global", random_state=0).fit(X, y)
    >>> write_report(model, "report.html", target="yield")
    >>> plot_leaderboard(model).figure.savefig("leaderboard.png")
    """
    if rows is not None and not isinstance(source, Combiner):
        raise TypeError("Only a fitted Combiner can be judged on new rows.")
    findings = of_new_rows(source, *rows) if rows and isinstance(source, Combiner) else find(source)
    templates = Environment(
        loader=PackageLoader("combiner.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        page = templates.get_template("report.html").render(
            findings=findings,
            target=target,
            regions=say_regions(findings.regions, findings.measure),
            is_new=rows is not None,
            board=readable(findings.board.drop(columns=DETAILS, errors="ignore")),
            board_plot=_svg(plot_leaderboard(findings)),
            rows=None if findings.unseen is None else _about_rows(findings, target),
            comparison=_about_comparison(source) if isinstance(source, Comparison) else None,
        )
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _about_rows(findings: Findings, target: str) -> dict[str, Any]:
    outcomes = findings.rows.outcomes
    errors = outcomes["actual"] - outcomes["prediction"]
    features: list[str | None] = [*findings.telling_features[:WEIGHT_PLOTS]]
    has_pattern = len(findings.regions) > 0
    return {
        "over_time": [
            _svg(plot(findings))
            for plot in (plot_weights_over_time, plot_coverage_over_time)
            if "time" in outcomes
        ],
        # Without a confirmed region, these would show only noise.
        "trust_maps": [
            _svg(plot_trust_map(findings, relative=relative))
            for relative in (False, True)
            if has_pattern
        ],
        "weights": [
            _svg(plot_weights(findings, feature))
            for feature in features or [None]
            if has_pattern or findings.helped
        ],
        "errors": _svg(plot_errors(findings)),
        "correlation": cell(
            error_correlation(outcomes["expected_error"].to_numpy(), errors.to_numpy()), "{:z.2f}"
        ),
        "coverage": _svg(plot_coverage(findings)),
        "least_reliable": _least_reliable(findings, target),
    }


def _least_reliable(findings: Findings, target: str) -> pd.DataFrame:
    """Return the rows with the greatest expected error, and the features that matter most."""
    rows = findings.rows
    worst = rows.outcomes.nlargest(LEAST_RELIABLE, "expected_error")
    columns = [
        worst["expected_error"].rename("Expected error"),
        worst["prediction"].rename("Prediction"),
        worst["actual"].rename(f"Actual {target}"),
        rows.weights.loc[worst.index].idxmax(axis=1).rename("Most trusted"),
        *(rows.features[name].loc[worst.index] for name in findings.telling_features[:3]),
    ]
    table = pd.concat([column.astype(object).map(cell) for column in columns], axis=1)
    return table.set_axis(worst.index + 1).rename_axis("Row")


def _about_comparison(comparison: Comparison) -> dict[str, Any]:
    kinds = {kind: lines.droplevel("kind") for kind, lines in comparison.summary().groupby("kind")}
    kinds["rule"] = kinds["rule"][DETAILS]
    return {
        "result": comparison,
        "tables": {kind: readable(lines) for kind, lines in kinds.items()},
    }


def _svg(ax: Axes) -> Markup:
    """Return a plot as an inline element. matplotlib escapes the text in it."""
    figure, buffer = ax.figure, io.StringIO()
    assert isinstance(figure, Figure)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "combiner"}):
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", metadata=metadata)
    document = buffer.getvalue()
    return Markup(document[document.index("<svg") :])
