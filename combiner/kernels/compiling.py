"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """As numba's `njit`, with a cache wherever one can be written."""

    def decorate(function: Function) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # No folder is writable, as in a read-only container.
            return njit(**options)(function)

    return decorate
