"""Plots of which member is trusted where."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from combiner.report.drawing import (
    COLOURS,
    GREY,
    MARKERS,
    axes,
    label,
    labels,
    legend_above,
    some_rows,
)
from combiner.report.findings import BINS, Findings, Source, bins, find, is_category
from combiner.typing import Array

MAX_CATEGORIES = 8
NOTICEABLE = 0.02
# What the members say can stand in for features that a table lacks.
STAND_INS = ("prediction", "disagreement")


def plot_trust_map(
    source: Source,
    x: str | None = None,
    y: str | None = None,
    *,
    relative: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw each unseen row, marked by the member that has most weight on it.

    Parameters
    ----------
    source : Combiner or Comparison
    x, y : str, optional
        Features; by default, the two along which the weights change most.
    relative : bool, default=False
        Mark the member that is furthest above its own mean weight. This shows where the weights
        shift even if one member leads everywhere.
    ax : Axes, optional
        By default, new axes, whose figure is `ax.figure`.
    """
    findings, ax = find(source), axes(ax, 4.4)
    rows = some_rows(findings.rows.weights)
    spare = (name for name in (*findings.telling_features, *STAND_INS) if name not in (x, y))
    across, up = (
        _place(_column(findings, next(spare) if name is None else name).loc[rows], axis, seed)
        for seed, (name, axis) in enumerate([(x, ax.xaxis), (y, ax.yaxis)])
    )
    weights = findings.rows.weights
    lead = (weights - relative * weights.mean()).loc[rows]
    winners = lead.idxmax(axis=1).where(lead.max(axis=1) > NOTICEABLE * relative)
    shown = _named_members(findings)
    size = 14 if len(rows) > 400 else 26
    for member, name, colour, marker in zip(shown, labels(shown), COLOURS, MARKERS, strict=False):
        if (won := (winners == member).to_numpy()).any():
            style = {"color": colour, "marker": marker, "linewidths": 0, "alpha": 0.85}
            ax.scatter(across[won], up[won], size, label=name, **style)  # type: ignore[arg-type]
    usual = winners.isna().to_numpy()
    if (rest := ~winners.isin(shown).to_numpy() & ~usual).any():
        ax.scatter(across[rest], up[rest], size, GREY, linewidths=0, label="others", zorder=0)
    if usual.any():
        ax.scatter(across[usual], up[usual], size, GREY, marker="+", label="no shift", zorder=0)
    title = "Trusted more than usual" if relative else "Most trusted member"
    legend_above(ax, title=title, markerscale=1.6)
    return ax


def plot_weights(source: Source, feature: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the members' mean weights along a feature, stacked.

    Parameters
    ----------
    source : Combiner or Comparison
    feature : str, optional
        By default, the one along which the weights change most.
    ax : Axes, optional
    """
    findings, ax = find(source), axes(ax)
    feature = [*findings.telling_features, *STAND_INS][0] if feature is None else feature
    column, shown = _column(findings, feature), _named_members(findings)
    weights = findings.rows.weights
    layers = [weights[member] for member in shown]
    names, colours = labels(shown), list(COLOURS[: len(shown)])
    if others := weights.shape[1] - len(shown):
        layers.append(weights.drop(columns=shown).sum(axis=1))
        names, colours = [*names, f"{others} more"], [*colours, GREY]
    table = pd.concat(layers, axis=1)
    if is_category(column) or column.nunique() <= BINS:
        means = table.groupby(_categories(column, ax.xaxis)).mean().to_numpy().T
        for mean, top, name, colour in zip(means, means.cumsum(0), names, colours, strict=True):
            ax.bar(range(len(mean)), mean, bottom=top - mean, color=colour, label=name)
    else:
        codes = np.where(column.isna(), np.nan, bins(column))
        middles = _place(column.groupby(codes).median(), ax.xaxis)
        ax.stackplot(middles, table.groupby(codes).mean().T, labels=names, colors=colours)
        ax.margins(x=0)
    ax.set(ylim=(0, 1), ylabel="Mean weight")
    ax.yaxis.set_major_formatter("{x:.0%}")
    legend_above(ax)
    return ax


def _named_members(findings: Findings) -> list[str]:
    """Return the members that get a colour, the same in every plot."""
    weights = findings.rows.weights
    return list(weights.mean().sort_values(ascending=False, kind="stable").index[: len(COLOURS)])


def _column(findings: Findings, name: str) -> pd.Series:
    features = findings.rows.features
    if name in features:
        return features[name]
    if name in STAND_INS:
        return findings.rows.outcomes[name]
    raise ValueError(f"There is no feature {name!r}. The first are {list(features)[:20]}.")


def _place(column: pd.Series, axis: Axis, seed: int = 0) -> Array:
    """Label an axis, and return where the values stand on it. Categories are spread a little."""
    if is_category(column) or (len(column) > BINS and column.nunique() <= MAX_CATEGORIES):
        spread = np.random.default_rng(seed).uniform(-0.35, 0.35, len(column))
        return np.asarray(_categories(column, axis) + spread)
    axis.set_label_text(label(column.name, 40))
    if column.dtype.kind == "M":
        locator = AutoDateLocator(minticks=3, maxticks=6)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return column.to_numpy()


def _categories(column: pd.Series, axis: Axis) -> Array:
    """Tick an axis with the commonest values, and return each row's tick."""
    common = column.value_counts().index[: MAX_CATEGORIES if is_category(column) else BINS]
    common = common.sort_values()
    codes = common.get_indexer(pd.Index(column))
    ticks = [
        f"{v:.4g}" if isinstance(v, float) else str(v).removesuffix(" 00:00:00") for v in common
    ]
    if codes.min() < 0:
        ticks.append("(others)" if is_category(column) else "(missing)")
    ticks = labels(ticks, 14)
    crowded = axis is axis.axes.xaxis and max(map(len, ticks)) * len(ticks) > 36
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if crowded else {}
    axis.set_ticks(range(len(ticks)), ticks, **slant)
    axis.set_label_text(label(column.name, 40))
    return np.asarray(codes % len(ticks))
