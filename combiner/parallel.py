"""Runs independent jobs on joblib, with a progress bar."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from joblib.parallel import get_active_backend
from rich.console import Console
from rich.markup import escape
from rich.progress import track
from sklearn.utils.parallel import Parallel, delayed

Result = TypeVar("Result")


def run_jobs(
    function: Callable[..., Result],
    arguments: Sequence[tuple[Any, ...]],
    *,
    n_jobs: int | None = None,
    progress: str | None = None,
) -> list[Result]:
    """Call the function on each tuple of arguments, and return the results in order.

    Pass large data as the same object in every tuple, so that a cluster receives it once.
    `progress` labels a bar on standard error, which is drawn only on a terminal or in a notebook.
    """
    jobs = (delayed(function)(*job) for job in arguments)
    streams = get_active_backend()[0].supports_return_generator
    results = Parallel(n_jobs=n_jobs, return_as="generator" if streams else "list")(jobs)
    if progress:
        console = Console(stderr=True)
        if console.is_terminal or console.is_jupyter:
            results = track(
                results, escape(progress), total=len(arguments), console=console, transient=True
            )
    return list(results)
