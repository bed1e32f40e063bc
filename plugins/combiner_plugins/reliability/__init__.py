"""Reliability estimators: one score for each row and member, larger where less reliable."""

from collections.abc import Iterator

from combiner import Plugin, hookimpl

_ESTIMATORS = [
    ("local_error", "local_error:LocalError", "Held-out error on the nearest rows"),
    ("disagreement", "disagreement:Disagreement", "Distance from the other members"),
    ("cnk", "cnk:Cnk", "Distance from the nearest rows' mean target"),
    ("conformal_width", "conformal_width:ConformalWidth", "Width of a conformal interval"),
]


@hookimpl
def combiner_reliability_estimators() -> Iterator[Plugin]:
    for name, factory, summary in _ESTIMATORS:
        yield Plugin(name, summary, f"{__name__}.{factory}")
