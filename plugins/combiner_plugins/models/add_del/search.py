"""The Add-Del search: a walk on the hypercube of structures, shared by both kinds of model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, log
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from combiner.typing import Array


class Fitted(Protocol):
    """A structure with its weights fitted."""

    @property
    def structure(self) -> Array:
        """Which of all possible weights are present."""

    @property
    def criterion(self) -> float:
        """Fit and complexity in nats; lower is better."""

    @property
    def condition(self) -> float:
        """Belsley's largest condition index."""


Model = TypeVar("Model", bound=Fitted)


@dataclass(frozen=True)
class Phase(Generic[Model]):
    """One kind of move, repeated until it has none left or fails `patience` times in a row."""

    name: str
    move: Callable[[Model], Model | None]
    patience: int = 1
    from_best: bool = True  # Otherwise it goes on from where the phase before it stopped.
    prunes: bool = False  # A pruning phase never gives up on an ill-conditioned model.


def add_del(
    start: Model, phases: Sequence[Phase[Model]], max_condition: float, max_cycles: int, tol: float
) -> tuple[Model, dict[str, Any]]:
    """Cycle through the phases until a cycle ends on a structure that one has ended on before.

    Returns the best model met within `max_condition` (failing that, the best conditioned), and
    the path. A move succeeds if it lowers its phase's record by more than `tol`.
    """

    def beats(model: Model, rival: Model) -> bool:
        if max(model.condition, rival.condition) > max_condition:
            return model.condition < rival.condition
        return model.criterion < rival.criterion - tol

    def note(move: str, model: Model) -> None:
        distance = int(np.count_nonzero(model.structure != origin))
        steps.append((cycle, move, model.structure, model.criterion, model.condition, distance))

    steps: list[tuple[int, str, Array, float, float, int]] = []
    best = model = start
    cycle, origin, seen = 0, start.structure, {start.structure.tobytes()}
    note("start", start)
    for cycle in range(1, max_cycles + 1):  # noqa: B007 (`note` reads it)
        origin = best.structure
        for phase in phases:
            model = best if phase.from_best else model
            record, failures = model.criterion, 0
            while failures < phase.patience and (moved := phase.move(model)) is not None:
                if phase.prunes and model.condition > max_condition:
                    record = inf
                model = moved
                note(phase.name, model)
                failures = 0 if model.criterion < record - tol else failures + 1
                record = min(record, model.criterion)
                best = model if beats(model, best) else best
        note("keep", best)
        if best.structure.tobytes() in seen:
            break
        seen.add(best.structure.tobytes())
    return best, _path(steps)


def _path(steps: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    """Arrange the steps as columns, ready for `pandas.DataFrame`."""
    cycles, moves, structures, criteria, conditions, distances = zip(*steps, strict=True)
    shares = (distance / len(structures[0]) for distance in distances)
    return {
        "step": np.arange(len(steps)),
        "cycle": np.array(cycles),
        "move": np.array(moves),
        "structure": list(structures),
        "size": np.sum(structures, axis=1),
        "criterion": np.array(criteria),
        "condition": np.array(conditions),
        "hamming": np.array(distances),
        "entropy": np.array([-share * log(share) if share else 0.0 for share in shares]),
    }
