"""Says in words where each member leads: found on half of the rows, and confirmed on the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from combiner.encoding import RARE_LEVEL
from combiner.engine.folds import divide
from combiner.engine.gains import SIGNIFICANCE, VARIANCE_FACTOR, reported
from combiner.kernels.significance import mean_and_error
from combiner.losses import Loss
from combiner.typing import Array

COLUMNS = ["where", "member", "rows", "weight", "error", "next_best", "next_error"]
MAX_REGIONS, MAX_CONDITIONS, MAX_LEVELS, MAX_FINDING_ROWS = 6, 3, 20, 10_000
FEWEST_ROWS, SMALLEST_SHARE = 15, 0.03  # of the rows that find a region
LEAST_SAVING = 0.02  # of the best member's loss, for a cut to be worth its words
_OPPOSITES = {"<=": ">", "is": "is not"}


class Condition(NamedTuple):
    """A comparison of a column with a value. None as the value stands for a blank."""

    column: str
    relation: str
    value: Any

    def holds(self, table: pd.DataFrame) -> Array:
        cells = table[self.column]
        if self.relation in ("<=", ">"):
            return np.asarray(cells <= self.value if self.relation == "<=" else cells > self.value)
        is_it = cells.isna() if self.value is None else cells == self.value
        return np.asarray(is_it if self.relation == "is" else ~is_it)

    def opposite(self, table: pd.DataFrame) -> "Condition":
        others = table[self.column][~self.holds(table)].unique() if self.relation == "is" else []
        if len(others) == 1 and isinstance(others[0], str) and others[0] != RARE_LEVEL:
            return self._replace(value=others[0])
        return self._replace(relation=_OPPOSITES[self.relation])

    def implies(self, other: "Condition") -> bool:
        if self.column != other.column or self == other:
            return False
        if self.relation == other.relation and self.relation in ("<=", ">"):
            return bool((self.value < other.value) == (self.relation == "<="))
        return other.relation == "is not" and self.relation != "is not"

    def __str__(self) -> str:
        is_number = isinstance(self.value, float)
        value = f"{self.value:z.12g}" if is_number else str(self.value or "blank")
        return f"{self.column} {self.relation} {value.removesuffix(' 00:00:00')}"


@dataclass
class Region:
    conditions: tuple[Condition, ...]
    leader: int

    def holds(self, table: pd.DataFrame) -> Array:
        return np.asarray(np.all([condition.holds(table) for condition in self.conditions], axis=0))

    def __str__(self) -> str:
        needed = [c for c in self.conditions if not any(o.implies(c) for o in self.conditions)]
        return " and ".join(map(str, needed))


def find_regions(
    table: pd.DataFrame,
    predictions: pd.DataFrame,
    weights: Array,
    y: Array,
    groups: Array,
    loss: Loss,
    row_weights: Array | float = 1.0,
) -> pd.DataFrame:
    """See `Combiner.regions`. A prediction is NaN where the member gave none."""
    said, row_weights = predictions.to_numpy(), row_weights * np.ones(len(y))
    losses = np.where(np.isnan(said), np.nan, loss(y[:, None], np.nan_to_num(said)))
    # A member does not lead where it is absent, nor for one lucky row.
    losses = np.where(np.isnan(losses), np.fmax.reduce(losses, axis=1)[:, None], losses)
    capped = row_weights[:, None] * np.minimum(losses, np.quantile(losses, 0.99))
    confirms = divide(groups, 2, seed=0) == 1
    finds = np.flatnonzero(~confirms)[:: 1 + len(y) // (2 * MAX_FINDING_ROWS)]
    found = _grow(table.iloc[finds], capped[finds]) if confirms.any() and len(finds) else []
    lines = []
    for region in _confirmed(found, table[confirms], capped[confirms], groups[confirms], capped):
        inside = region.holds(table)
        fresh = inside & confirms
        errors = reported(loss, np.average(losses[fresh], axis=0, weights=row_weights[fresh]))
        leader = region.leader
        rival = next(member for member in np.argsort(errors) if member != leader)
        names, weight = predictions.columns, weights[inside, leader].mean()
        about = int(inside.sum()), weight, errors[leader], names[rival], errors[rival]
        lines.append((str(region), names[leader], *about))
    regions = pd.DataFrame(lines, columns=COLUMNS)
    return regions.sort_values("rows", ascending=False, kind="stable", ignore_index=True)


def _confirmed(
    found: list[Region], table: pd.DataFrame, losses: Array, groups: Array, all_losses: Array
) -> list[Region]:
    """Keep the regions whose leaders beat the overall best member, and where it beats them."""

    def beats(region: Region, rival: int) -> bool:
        inside = region.holds(table)
        if len(np.unique(groups[inside])) < 3:
            return False
        saved = losses[inside, rival] - losses[inside, region.leader]
        mean, error, freedom = mean_and_error(saved, groups[inside])
        needed = stats.t.isf(SIGNIFICANCE / len(found), freedom) * np.sqrt(VARIANCE_FACTOR)
        return bool(mean > needed * error + 1e-9 * abs(losses.mean()))

    best = int(all_losses.sum(axis=0).argmin())
    others = [region for region in found if region.leader != best and beats(region, best)]
    own = [r for r in found if r.leader == best and any(beats(r, o.leader) for o in others)]
    return others + own


def _grow(table: pd.DataFrame, losses: Array) -> list[Region]:
    """Cut the rows, best cut first, so that choosing one member in each part loses least."""
    fewest = max(FEWEST_ROWS, int(SMALLEST_SHARE * len(table)))
    least = LEAST_SAVING * abs(losses.sum(axis=0).min())

    def leaf(conditions: tuple[Condition, ...]) -> tuple[Region, float, Condition | None]:
        inside = Region(conditions, 0).holds(table) if conditions else np.ones(len(table), bool)
        region = Region(conditions, int(losses[inside].sum(axis=0).argmin()))
        if len(conditions) == MAX_CONDITIONS or inside.sum() < 2 * fewest:
            return region, 0.0, None
        return region, *_best_cut(table[inside], losses[inside], fewest)

    leaves = [leaf(())]
    while len(leaves) < MAX_REGIONS:
        place = int(np.argmax([saving for _, saving, _ in leaves]))
        region, saving, cut = leaves[place]
        if cut is None or saving <= least:
            break
        sides = cut, cut.opposite(table)
        leaves[place : place + 1] = [leaf((*region.conditions, side)) for side in sides]
    return [region for region, *_ in leaves if region.conditions]


def _best_cut(table: pd.DataFrame, losses: Array, fewest: int) -> tuple[float, Condition | None]:
    best: tuple[float, Condition | None] = 0.0, None
    for name, cells in table.items():
        for relation, values, inside, known in _cuts(cells):
            sums, total = inside @ losses, known @ losses
            savings = total.min() - sums.min(axis=1) - (total - sums).min(axis=1)
            counts = inside.sum(axis=1)
            savings[np.minimum(counts, known.sum() - counts) < fewest] = 0
            if savings.max() > best[0]:
                best = (
                    float(savings.max()),
                    Condition(str(name), relation, values[savings.argmax()]),
                )
    return best


def _cuts(cells: pd.Series) -> Iterator[tuple[str, list[Any], Array, Array]]:
    """Yield a relation, values, the rows for which each holds, and the rows that it can judge."""
    known, everywhere = cells.notna().to_numpy(), np.ones(len(cells), dtype=bool)
    if not known.all():
        yield "is", [None], ~known[None], everywhere
    if cells.dtype.kind not in "fM":
        levels = [level for level in cells.value_counts().index[:MAX_LEVELS] if level != RARE_LEVEL]
        if levels:
            yield "is", levels, np.array([cells == level for level in levels]), everywhere
    elif known.any():
        points = cells.quantile(np.linspace(0.025, 0.975, 39), interpolation="lower")
        values = _readable(points).drop_duplicates()
        yield "<=", values.tolist(), cells.to_numpy() <= values.to_numpy()[:, None], known


def _readable(points: Any) -> Any:
    """Round cuts to about a fortieth of the width of their middle half."""
    width = (points.quantile(0.75) - points.quantile(0.25)) or (points.max() - points.min())
    if points.dtype.kind == "M":
        return points.dt.floor("D" if width >= pd.Timedelta(days=5) else "min")
    return points.round(-int(np.floor(np.log10(width / 10)))) if width else points
