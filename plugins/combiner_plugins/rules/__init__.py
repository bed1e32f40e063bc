"""Rules: each turns the evidence into one weight for each row and member."""

from collections.abc import Iterator

from combiner import Plugin, hookimpl

_RULES = [
    ("auto", "auto:Auto", "Local weights as far as held-out rows support them"),
    ("mean", "constant:Mean", "Equal weights"),
    ("best", "constant:Best", "The member with the least held-out error"),
    ("global", "constant:Global", "The best constant convex weights"),
]


@hookimpl
def combiner_rules() -> Iterator[Plugin]:
    for name, factory, summary in _RULES:
        yield Plugin(name, summary, f"{__name__}.{factory}")
