"""Plots of an Add-Del search, of Belsley's table and of a pruned network."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from combiner_plugins.models.add_del.network import AddDelNetwork

if TYPE_CHECKING:
    from matplotlib.axes import Axes

QUANTITIES = ("criterion", "condition", "size", "hamming", "entropy", "structure")


def plot_path(model: Any, quantity: str = "criterion", ax: "Axes | None" = None) -> "Axes":
    """Plot a fitted Add-Del model's search, step by step.

    Parameters
    ----------
    model : AddDelLinear or AddDelNetwork
    quantity : {"criterion", "condition", "size", "hamming", "entropy", "structure"}
        "structure" shows the walk on the hypercube: which weights are present at each step.
    ax : matplotlib Axes, optional
    """
    check_is_fitted(model)
    if quantity not in QUANTITIES:
        raise ValueError(f"quantity must be one of {QUANTITIES}, not {quantity!r}.")
    ax, path = _axes(ax), model.path_
    if quantity == "structure":
        present = np.transpose(path["structure"])
        ax.imshow(present, cmap="Greys", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        ax.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        ax.set(xlabel="step", ylabel="weight")
        return ax
    ax.plot(path["step"], path[quantity], color="0.7", zorder=1)
    for move in dict.fromkeys(path["move"]):
        steps = path["move"] == move
        ax.scatter(path["step"][steps], path[quantity][steps], s=16, label=str(move))
    ax.set(xlabel="step", ylabel=quantity, yscale="log" if quantity == "condition" else "linear")
    ax.legend()
    return ax


def plot_proportions(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Show the table from `belsley` as a heat map, from white at 0 to dark blue at 1."""
    ax, indices, proportions = _axes(ax), table.iloc[:, 0], table.iloc[:, 1:]
    ax.imshow(proportions, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    names = [str(name) for name in proportions.columns]
    ax.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
    ax.set_yticks(range(len(table)), [f"{index:.3g}" for index in indices])
    ax.set(ylabel="condition index")
    return ax


def plot_network(model: AddDelNetwork, index: int = 0, ax: "Axes | None" = None) -> "Axes":
    """Draw the graph of one of the model's networks, without its biases and unused inputs.

    An edge is blue if its weight is positive and red if negative, and as wide as it is large.
    """
    check_is_fitted(model)
    ax, columns = _axes(ax), model.scaling_.columns_
    units = model.weights_[index, :-1].reshape(-1, len(columns) + 2)
    units = units[units[:, -1] != 0]
    used = np.flatnonzero(units[:, :-2].any(axis=0))
    input_heights, unit_heights = (np.linspace(1, 0, n + 2)[1:-1] for n in (len(used), len(units)))
    edges = [(1, height, 0.5, unit[-1]) for height, unit in zip(unit_heights, units, strict=True)]
    for unit, source in np.argwhere(units[:, used]):
        edges.append((0, input_heights[source], unit_heights[unit], units[unit, used[source]]))
    for layer, start, end, weight in edges:
        colour, width = "tab:blue" if weight > 0 else "tab:red", 0.3 + min(abs(weight), 3)
        ax.plot([layer, layer + 1], [start, end], color=colour, linewidth=width, zorder=1)
    for layer, heights in enumerate([input_heights, unit_heights, np.array([0.5])]):
        ax.scatter(np.full(len(heights), layer), heights, s=120, color="white", edgecolors="black")
    names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(model.n_features_in_)])
    ax.set_yticks(input_heights, [names[j] for j in columns[used]], parse_math=False)
    ax.set_xticks([0, 1, 2], ["inputs", "tanh units", "output"])
    ax.tick_params(length=0)
    ax.set_frame_on(False)
    return ax


def _axes(ax: "Axes | None") -> "Axes":
    if ax is None:
        from matplotlib import pyplot  # Slow to import, and it picks a backend.

        return pyplot.subplots(layout="constrained")[1]
    return ax
