"""What a comparison will try, with every name already turned into an instance."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any, Self

from sklearn.base import clone

from combiner.engine.chain import make_chain
from combiner.engine.specs import make_loss, named
from combiner.engine.stream.stream import make_stream
from combiner.kernels.ranks import significance
from combiner.registry import plugins
from combiner.simulation.statistics import BEST, GLOBAL

BASELINES = (GLOBAL[1], BEST[1])
# The rule that shows what one estimator's scores are worth as weights.
SCORE_RULE = "inverse"
# A backtest walks through every step for each rule, so by default it tries only these.
IN_TIME = ("auto", "mlpol", "ewa", "mean")


class Plan:
    """The methods to compare. The parameters are those of `compare`.

    `delay` is None unless the rows have times.

    Attributes
    ----------
    lead : str
        The rule that the verdict is about. It is fixed beforehand, because the winner among many
        rules would often look significant by luck.
    rules, estimators : dict of Chain or Stream
        Unfitted. An estimator's chain weights by that estimator alone.
    added_estimators : dict of Chain or Stream
        The lead rule's, each with one more reliability estimator.
    intervals : dict
        Unfitted regressors with `predict_interval`.
    failures : dict
        Why a plugin that nobody asked for by name could not be built, by kind and name.
    """

    def __init__(
        self,
        rules: Any,
        reliability: Any,
        correct_bias: Any,
        intervals: Any,
        confidence_level: float,
        delay: int | None = None,
        loss: Any = "squared_error",
        bounds: Any = "auto",
        add_reliability: Any = (),
    ) -> None:
        significance(confidence_level)
        self.confidence_level, self.delay = confidence_level, delay or 0
        self.loss = make_loss(loss)
        make: Callable[..., Any] = partial(
            make_chain if delay is None else make_stream, bounds=bounds
        )
        self.failures: dict[tuple[str, str], str] = {}
        everything = dict.fromkeys(["auto", *plugins().names("rule")] if delay is None else IN_TIME)
        listed = dict(named(everything if rules is None else as_list(rules)))
        if not listed:
            raise ValueError("rules is empty. Name at least one, or leave it out to compare all.")
        if any(listed.get(name, name) != name for name in BASELINES):
            raise ValueError(f"The names {BASELINES} belong to the baselines. Choose another.")
        self.lead = next((name for name in listed if name not in BASELINES), next(iter(listed)))

        self.rules: dict[str, Any] = {}
        for name, rule in (listed | {name: name for name in BASELINES}).items():
            with self._tolerated(name, rules is None and name != self.lead):
                if name not in BASELINES:
                    self.rules[name] = make(reliability, rule, correct_bias)
                else:  # In a backtest, scores that a rule does not read would cost each step.
                    self.rules[name] = make(reliability if delay is None else [], rule, False)
        self.estimators = {
            name: make([(name, estimator)], SCORE_RULE, False)
            for chain in self.rules.values()
            for name, estimator in chain.stage("scores").estimators.items()
        }
        self.added_estimators = {}
        for name, spec in named(as_list(add_reliability)):
            chain = self.added_estimators[name] = clone(self.rules[self.lead])
            if name in (scoring := chain.stage("scores")).estimators:
                raise ValueError(f"The reliability estimator {name!r} is in use already.")
            scoring.estimators |= make([(name, spec)]).stage("scores").estimators
        self.intervals = dict(named(as_list(intervals)))
        for name, method in self.intervals.items():
            if not (hasattr(method, "fit") and hasattr(method, "predict_interval")):
                raise TypeError(f"The interval method {name!r} needs fit and predict_interval.")

    def only(self, name: str, chain: Any) -> Self:
        """Return a plan that scores one chain under this name, and nothing beside it."""
        plan = copy(self)
        plan.rules, plan.intervals, plan.lead, plan.estimators = {name: chain}, {}, "", {}
        return plan

    @contextmanager
    def _tolerated(self, rule: str, optional: bool) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not optional:
                raise
            self.failures["rule", rule] = f"{type(error).__name__}: {error}"


def as_list(items: Any) -> list[Any]:
    if isinstance(items, dict):
        return list(items.items())
    return list(items) if isinstance(items, list | tuple) else [items]
