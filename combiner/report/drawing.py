"""What the plots share: axes, colours, and labels that stay text."""

from collections.abc import Iterable
from os.path import commonprefix
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#222222")
MARKERS = ("o", "^", "s", "D", "v", "P", "X")
GREY = "#b4b9bf"
# Narrow enough that a phone shows the text at a readable size.
WIDTH, HEIGHT = 4.6, 3.7
MAX_POINTS = 1200
MAX_LABEL = 22


def axes(ax: Axes | None, height: float = HEIGHT) -> Axes:
    """Return the given axes, or new ones on a figure that pyplot does not hold."""
    if ax is None:
        ax = Figure(figsize=(WIDTH, height), layout="constrained").subplots()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(name: Any, most: int = MAX_LABEL) -> str:
    """Shorten a user's text, and keep matplotlib from reading it as a formula or hiding it."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[most // 2 + 1 - most :]}"
    text = text.replace("$", r"\$") or "(missing)"
    return f" {text}" if text.startswith("_") else text


def labels(names: Iterable[str], most: int = MAX_LABEL) -> list[str]:
    """Shorten names. Where that makes some look alike, drop their common start instead."""
    names = list(names)
    short = {name: label(name, most) for name in names}
    shown = []
    for name in names:
        alike = [other for other in short if short[other] == short[name]]
        start = max(len(commonprefix(alike)) - 6, 0) if len(alike) > 1 else 0  # noqa: RUF071
        shown.append(label(f"…{name[start:]}", most) if start else short[name])
    return shown


def legend_above(ax: Axes, **options: Any) -> None:
    """Put the legend where it covers no data, in as many columns as its labels allow."""
    longest = max(map(len, ax.get_legend_handles_labels()[1]))
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=int(np.clip(46 // (longest + 5), 1, 4)),
        frameon=False,
        borderaxespad=0.2,
        columnspacing=1.0,
        handlelength=1.2,
        handletextpad=0.4,
        alignment="left",
        **options,
    )


def some_rows(table: pd.DataFrame) -> pd.Index:
    """Choose as many rows as a scatter plot can show."""
    return table.sample(min(len(table), MAX_POINTS), random_state=0).index
