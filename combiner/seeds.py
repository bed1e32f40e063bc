"""The one way from a `random_state` to a seed."""

from typing import Any

from sklearn.utils import check_random_state


def draw_seed(random_state: Any) -> int:
    """Return a seed that every library takes, from None, a number or a `RandomState`."""
    return int(check_random_state(random_state).randint(2**31 - 1))
