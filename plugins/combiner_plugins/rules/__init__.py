"""Rules: each turns the evidence into one weight for each row and member."""

from collections.abc import Iterator

from combiner import Plugin, hookimpl

_RULES = [
    ("auto", "auto:Auto", "Local weights as far as held-out rows support them"),
    ("mean", "constant:Mean", "Equal weights"),
    ("median", "median:Median", "The middle prediction"),
    ("best", "constant:Best", "The member with the least held-out error"),
    ("global", "constant:Global", "The best constant convex weights"),
    ("inverse", "by_score:Inverse", "Weights by the inverse of the reliability scores"),
    ("softmax", "by_score:Softmax", "Weights that fall exponentially with the scores"),
    ("ds", "dynamic:DynamicSelection", "The member with the least local error"),
    ("dw", "dynamic:DynamicWeighting", "Weights by the inverse of the local error"),
    ("dws", "dynamic:DynamicWeightingWithSelection", "The same, among the better half"),
    ("local_stacking", "local_stacking:LocalStacking", "The best convex weights on nearby rows"),
    ("mlpol", "online:PolynomialWeights", "Polynomial weights by each member's regret so far"),
    ("ewa", "online:ExponentialWeights", "Exponential weights by each member's regret so far"),
    ("area_specialization", "area_specialization:AreaSpecialization", "Votes of nearby rows"),
]


@hookimpl
def combiner_rules() -> Iterator[Plugin]:
    for name, factory, summary in _RULES:
        yield Plugin(name, summary, f"{__name__}.{factory}")
