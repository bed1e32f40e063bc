"""Losses: each says what a prediction costs, given the target."""

from collections.abc import Iterator

from combiner import Plugin, hookimpl

_LOSSES = [
    ("absolute_error", "AbsoluteError", "The size of the miss; predicts the median"),
    ("squared_log_error", "SquaredLogError", "The squared miss in log(1 + y); for y from 0 up"),
    ("absolute_percentage_error", "AbsolutePercentageError", "The miss as a share of y"),
    ("poisson", "Poisson", "The Poisson deviance; for counts"),
]


@hookimpl
def combiner_losses() -> Iterator[Plugin]:
    summary = "The square of the miss; predicts the mean"
    yield Plugin("squared_error", summary, "combiner.losses:SquaredError")
    for name, factory, summary in _LOSSES:
        yield Plugin(name, summary, f"{__name__}.standard:{factory}")
