"""A rough distribution of each row's residual, which calibration then makes exact.

It need only rank well. So it runs straight between a few quantiles. Its tails end up very heavy,
which keeps the levels of huge residuals apart in floating point.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from combiner.engine.spread import Spread
from combiner.engine.support import Support
from combiner.typing import Array

# Model files hold knots and levels, so the next few lines define the format and tune nothing.
NORMAL_KNOTS = np.array([-2.326, -1.645, -1.15, -0.75, -0.37, 0, 0.37, 0.75, 1.15, 1.645, 2.326])
KNOT_LEVELS = ndtr(NORMAL_KNOTS)
MIDDLE, LAST = len(NORMAL_KNOTS) // 2, len(NORMAL_KNOTS) - 1
# Past an outer knot by x times its distance from the median, the place is log(1 + x) further out.
_BEYOND, _TAILS = (
    np.array([0.2, 0.4, 0.8, 1.5, 2.5, 60]),
    np.array([3e-3, 1e-3, 1e-4, 1e-5, 1e-6, 0]),
)
_PLACES = np.concatenate([-_BEYOND[::-1], np.arange(LAST + 1), LAST + _BEYOND])
_LEVELS = np.concatenate([_TAILS[::-1], KNOT_LEVELS, 1 - _TAILS])

# A value that this many rows hold exactly is a point mass.
ATOM_ROWS, ATOM_SHARE, ATOM_MULTIPLE, MAX_ATOMS = 10, 0.03, 3, 2


@dataclass
class Shape:
    """A continuous part, and point masses.

    Attributes
    ----------
    knots : ndarray of shape (rows, knots)
        The continuous part's quantiles at `KNOT_LEVELS`, as residuals. They rise strictly.
    atoms : ndarray of shape (atoms,)
        Ascending values of the target that have a chance of their own.
    chances : ndarray of shape (rows, atoms)
    """

    knots: Array
    atoms: Array = field(default_factory=lambda: np.zeros(0))
    chances: Array = field(default_factory=lambda: np.zeros((1, 0)))

    @classmethod
    def with_masses(cls, knots: Array, atoms: Array, chances: Array) -> Self:
        """Return the shape with these point masses, of which no row is ever quite sure."""
        return cls(knots, atoms, 0.999 * chances)

    @classmethod
    def normal(cls, spread: Spread) -> Self:
        """Return the shape under which a residual ranks by the scale on its side alone."""
        return cls(spread.scaled(NORMAL_KNOTS))

    def kept_inside(self, support: Support, centre: Array) -> Self:
        """Keep the continuous part off a point mass at an end, whose chance it would add to."""
        knots = self.knots
        if support.low in self.atoms or support.high in self.atoms:
            # Knots that are pushed back stay apart, within the first step or close to the end.
            room = support.step or 0.02 * (knots[:, [LAST]] - knots[:, [0]])
            margins = support.step / 2 + room * np.linspace(0.05, 0.95, LAST + 1)
            if support.low in self.atoms:
                knots = np.maximum(knots, support.low - centre[:, None] + margins)
            if support.high in self.atoms:
                knots = np.minimum(knots, support.high - centre[:, None] - margins[..., ::-1])
        return replace(self, knots=knots)

    def widened(self, spread: Spread) -> Self:
        """Return it with the error that surprises add. Point masses lose their certainty too."""
        if not np.any(spread.added):
            return self
        added, median = np.asarray(spread.added), self.knots[:, [MIDDLE]]
        normal = NORMAL_KNOTS * added[:, (NORMAL_KNOTS > 0).astype(int)]
        knots = median + np.sign(NORMAL_KNOTS) * np.hypot(self.knots - median, normal)
        return replace(self, knots=knots, chances=self.chances * spread.usual_share[:, None])

    def level(self, centre: Array, y: Array, *, inclusive: bool = True) -> Array:
        """Return the chance of a target up to y, or else of one below it."""
        reached = y[:, None] >= self.atoms if inclusive else y[:, None] > self.atoms
        masses = (self.chances * reached).sum(axis=1)
        return np.asarray(self._rest * self._continuous_level(y - centre) + masses)

    def quantiles(self, centre: Array, levels: Array, outward: Array) -> Array:
        """Return the targets at these levels, each moved past any rounding as `outward` points."""
        levels = levels + 5e-16 * outward
        continuous, masses, before = levels[None], [], np.zeros(len(centre))
        for atom, chance in zip(self.atoms, self.chances.T, strict=True):
            start = self._rest * self._continuous_level(atom - centre) + before
            passed, before = levels - start[:, None], before + chance
            continuous = continuous - passed.clip(0, chance[:, None])
            masses.append((atom, passed, chance[:, None]))
        residuals = self._continuous_quantiles(continuous / self._rest[:, None])
        values = centre[:, None] + residuals + outward * self.rounding(centre, residuals)
        for atom, passed, chance in masses:
            values = values.clip(
                np.where(passed >= 0, atom, -np.inf), np.where(passed <= chance, atom, np.inf)
            )
        return np.asarray(values)

    def rounding(self, centre: Array, residuals: Array) -> Array:
        """Return how far rounding may move these residuals, of shape (rows, any)."""
        width = self.knots[:, [LAST]] - self.knots[:, [0]]
        return np.asarray(1e-13 * (np.abs(residuals) + width) + 4e-16 * np.abs(centre)[:, None])

    @property
    def _rest(self) -> Array:
        return np.asarray(1 - self.chances.sum(axis=1))

    def _continuous_level(self, residuals: Array) -> Array:
        knots = np.broadcast_to(self.knots, (len(residuals), LAST + 1))
        inside = residuals.clip(knots[:, 0], knots[:, LAST])
        segment = (knots[:, 1:LAST] <= inside[:, None]).sum(axis=1)
        start, stop = (knots[np.arange(len(knots)), segment + side] for side in (0, 1))
        share = (inside - start) / np.maximum(stop - start, 1e-300)
        reach = np.maximum(np.abs(inside - knots[:, MIDDLE]), 1e-300)
        with np.errstate(over="ignore"):
            excess = np.abs(residuals - inside) / reach
        beyond = np.sign(residuals - inside) * np.log1p(excess)
        return np.asarray(np.interp(segment + share + beyond, _PLACES, _LEVELS))

    def _continuous_quantiles(self, levels: Array) -> Array:
        anywhere = np.interp(levels, _LEVELS, _PLACES)
        places = anywhere.clip(0, LAST)
        segment = np.minimum(places.astype(int), LAST - 1)
        start, slope = (
            np.take_along_axis(a, segment, 1) for a in (self.knots, np.diff(self.knots))
        )
        inside = start + (places - segment) * slope
        excess = np.expm1(np.abs(anywhere - places))
        return np.asarray(inside + excess * (inside - self.knots[:, [MIDDLE]]))


def typical_knots(standardised: Array, weights: Array | None = None) -> Array:
    """Return the knots of some standardised residuals, with a little of a normal to part them."""
    if not len(standardised):
        return NORMAL_KNOTS
    knots = np.quantile(standardised, KNOT_LEVELS, weights=weights, method="inverted_cdf")
    size = (knots[LAST - 1] - knots[1]) / (2 * NORMAL_KNOTS[LAST - 1]) or 1.0
    share = 0.05 + 10 / (10 + len(standardised)) * 0.95
    return np.asarray((1 - share) * knots + share * (knots[MIDDLE] + size * NORMAL_KNOTS))


def find_atoms(y: Array, step: float) -> Array:
    """Return the commonest values, of the two ends and any that stand out from rounded targets."""
    values, counts = np.unique(y, return_counts=True)
    usual = np.sort(counts)[-1 - MAX_ATOMS :][0]
    counts[1:-1] *= (counts[1:-1] >= ATOM_MULTIPLE * usual) & (not step)
    common = np.argsort(-counts, kind="stable")[:MAX_ATOMS]
    is_atom = (counts[common] >= max(ATOM_ROWS, ATOM_SHARE * len(y))) & (len(values) > 1)
    return np.asarray(np.sort(values[common[is_atom]]))
