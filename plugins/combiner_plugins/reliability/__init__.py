"""Reliability estimators: one score for each row and member, larger where less reliable."""

from collections.abc import Iterator

from combiner import Plugin, hookimpl

_ESTIMATORS = [
    ("local_error", "local_error:LocalError", "Held-out error on the nearest rows"),
    ("recent_error", "recent_error:RecentError", "Error on nearby rows, fading with time"),
    ("disagreement", "disagreement:Disagreement", "Distance from the other members"),
    ("outlying", "outlying:Outlying", "Distance from the others, against its greatest so far"),
    ("boosting_opinion", "opinion:boosting_opinion", "Distance from boosted trees' prediction"),
    ("rbf_opinion", "opinion:rbf_opinion", "Distance from an RBF network's prediction"),
    ("kernel_opinion", "opinion:kernel_opinion", "Distance from a kernel regression's prediction"),
    ("cnk", "cnk:Cnk", "Distance from the nearest rows' mean target"),
    ("dens", "dens:Dens", "Sparseness of the training rows nearby"),
    ("mahalanobis", "mahalanobis:Mahalanobis", "Distance from the centre of the training rows"),
    ("sevar", "sensitivity:SeVar", "How far one new target could pull the prediction"),
    ("sebias", "sensitivity:SeBias", "How unevenly a new target pulls it up and down"),
    ("bagv", "bagv:Bagv", "Variance over bootstrap refits"),
    ("lcv", "lcv:Lcv", "Leave-one-out error of refits on the nearest rows"),
    ("posterior_std", "posterior_std:PosteriorStd", "The member's own predictive spread"),
    ("conformal_width", "conformal_width:ConformalWidth", "Width of a conformal interval"),
]


@hookimpl
def combiner_reliability_estimators() -> Iterator[Plugin]:
    for name, factory, summary in _ESTIMATORS:
        yield Plugin(name, summary, f"{__name__}.{factory}")
