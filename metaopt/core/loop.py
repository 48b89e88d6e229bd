"""Runs a search to its end against a problem."""

import time
from collections.abc import Callable
from typing import Any

from metaopt.core.halving import assess_in_stages
from metaopt.core.journal import Journal
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.core.search import Search
from metaopt.core.workers import Workers

# A slow batch is scored in parts of about this length, which bounds what a crash loses
# and how late a timeout or Ctrl-C takes effect.
_PART_SECONDS = 1.0


def minimize(
    problem: Problem,
    solver: Any,
    *,
    budget: int | None = None,
    iterations: int | None = None,
    timeout: float | None = None,
    seed: int | None = 0,
    jobs: int | Workers | None = 1,
    callback: Callable[[Search], None] | None = None,
    journal: Journal | None = None,
) -> Result:
    """Search a problem with a solver. `Search` describes the limits and the journal.

    `callback` gets the `Search` whenever candidates have been scored, and may `stop()` it.
    The seed fixes the result, whatever `jobs` is.
    """
    workers = jobs if isinstance(jobs, Workers) else Workers(jobs)
    search = Search(
        problem,
        solver,
        budget=budget,
        iterations=iterations,
        timeout=timeout,
        seed=seed,
        journal=journal,
    )
    part = workers.jobs
    try:
        while not search.done:
            if problem.stages > 1:
                search.tell(
                    assess_in_stages(problem, search.ask(), search.scored.values(), workers)
                )
            else:
                candidates, started = search.ask(part), time.perf_counter()
                evaluations = problem.assess(candidates, workers)
                rate = len(candidates) / max(time.perf_counter() - started, 1e-9)
                part = workers.jobs * max(1, int(rate * _PART_SECONDS / workers.jobs))
                search.tell(evaluations)
            if callback:
                callback(search)
    finally:
        search.stop("interrupted")
        if workers is not jobs:
            workers.close()
    return search.result()
