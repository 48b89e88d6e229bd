"""One search outside a study, with a store of its own."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from metaopt import core
from metaopt.core import InputError, Problem, Result, Search, check_limits


def minimize(
    problem: Problem,
    solver: Any,
    *,
    budget: int | None = None,
    iterations: int | None = None,
    timeout: float | None = None,
    patience: int | None = None,
    seed: int | None = 0,
    jobs: int | None = 1,
    callback: Callable[[Search], None] | None = None,
    out: str | Path | None = None,
    progress: bool = False,
) -> Result:
    """Search a problem with a solver.

    Parameters
    ----------
    solver : str or Solver
        A name, a spec such as "ga(population=50)", "file.py:Class", or an instance.
    budget : int, optional
        The most candidates, repeats included. 1,500 if there is no other limit.
    iterations : int, optional
        The most iterations after the first population.
    timeout : float, optional
        Seconds after which the search ends.
    patience : int, optional
        Ends the search after this many iterations in a row without a better candidate.
    seed : int
        Fixes the result, whatever `jobs` is.
    jobs : int
        Cores that score candidates; -1 for all, -2 for all but one.
    callback : callable, optional
        Gets the `Search` whenever candidates have been scored, and may `stop()` it.
    out : folder, optional
        Stores every evaluation. The same call resumes there, a larger budget scores only what
        is new, and any other call is refused.
    progress : bool
        Show a progress bar with the best fitness.
    """
    if not isinstance(problem, Problem):
        raise InputError("minimize needs a problem. Wrap a function in FunctionProblem(f, space).")
    limits: dict[str, Any] = {
        "budget": check_limits(budget, iterations, timeout, patience),
        "iterations": iterations,
        "timeout": timeout,
        "patience": patience,
        "seed": seed,
    }
    with contextlib.ExitStack() as stack:
        if out is not None:
            from metaopt.study.storage.single_search import stored_journal

            if seed is None:
                raise InputError("A stored search is resumed from its seed, so it needs one.")
            journal = stack.enter_context(stored_journal(out, problem, solver, limits))
            limits["journal"] = journal
        if progress:
            from metaopt.study.running.progress import ProgressDisplay

            callback = stack.enter_context(ProgressDisplay()).following(callback)
        return core.minimize(problem, solver, jobs=jobs, callback=callback, **limits)
