"""Runs a search to its end against a problem."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from metaopt.core.errors import InputError
from metaopt.core.evaluation import RULED_OUT, Evaluation, Record, checked_evaluation
from metaopt.core.halving import assess_in_stages
from metaopt.core.parallel.workers import Workers
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.core.search import Search

log = logging.getLogger("metaopt")

# A slow batch is scored in parts of about this length, which bounds what a crash loses
# and how late a timeout or Ctrl-C takes effect.
_PART_SECONDS = 1.0
_LONE_BATCHES = 10  # batches of one candidate in a row, after which idle jobs are reported
# A stored candidate that gets the same new score this often in a row has changed; it is not noisy.
_RETRIES = 5


def minimize(
    problem: Problem,
    solver: Any,
    *,
    jobs: int | Workers | None = 1,
    callback: Callable[[Search], None] | None = None,
    **options: Any,
) -> Result:
    """Search a problem with a solver. `options` are `Search`'s: the limits, seed and journal.

    `callback` gets the `Search` whenever candidates have been scored, and may `stop()` it.
    The seed fixes the result, whatever `jobs` is.
    """
    workers = jobs if isinstance(jobs, Workers) else Workers(jobs)
    search = Search(problem, solver, **options)
    part, can_share = workers.jobs, workers.jobs > 1
    try:
        if not problem.identity_covers_data:
            check_score(problem, search.records, workers)
        while not search.done:
            if problem.stages > 1:
                batch, earlier = search.ask(), search.scored.values()
                search.tell(assess_in_stages(problem, batch, earlier, workers, search.recall()))
            else:
                candidates, known = search.ask(part), search.recall()
                new = _unknown(candidates, known)
                started = time.perf_counter()
                scored = iter(problem.assess(new, workers) if len(new) else ())
                rate = len(new) / max(time.perf_counter() - started, 1e-9)
                # It grows by steps, since one candidate that fails at once says little of the rest.
                wanted = min(rate * _PART_SECONDS, 8 * part)
                part = workers.jobs * max(1, int(wanted / workers.jobs))
                search.tell([each or next(scored) for each in known] if any(known) else scored)
            if can_share and search.lone_batches >= _LONE_BATCHES:
                can_share = False
                log.warning(
                    "%s proposes one candidate at a time, so the jobs can share only the work "
                    "within one, such as its folds.",
                    search.name,
                )
            if callback:
                callback(search)
    except KeyboardInterrupt as interrupt:
        search.stop("interrupted")
        if search.best_fitness < math.inf:
            vars(interrupt)["result"] = search.result()
            interrupt.add_note("The search so far is this error's `result`: sys.last_value.result")
        raise
    finally:
        search.stop("interrupted")
        if workers is not jobs:
            workers.close()
    result = search.result()
    _report_failures(search)
    return result


def _unknown(candidates: Any, known: list[Evaluation | None]) -> Any:
    if not any(known):
        return candidates
    rows = [row for row, each in enumerate(known) if each is None]
    return candidates[rows] if isinstance(candidates, np.ndarray) else [candidates[r] for r in rows]


def check_score(problem: Problem, stored: Sequence[Record], workers: Workers) -> None:
    """Refuse a problem under which a stored candidate has another score. A noisy one passes."""
    record = next((each for each in stored if each.evaluation.status == "complete"), None)
    if not record:
        return
    space, before, scores = problem.space, record.evaluation.fitness, set()
    for _ in range(_RETRIES):
        (value,) = problem.assess(space.values(space.points([record.key])), workers)
        scores.add(now := checked_evaluation(value, len(problem.objectives), space.dim).fitness)
        if math.isclose(now, before) or len(scores) > 1:
            return
    raise InputError(
        f"A stored candidate scored {before:.6g}, and now scores {now:.6g}: the problem's code or "
        "data have changed. Use another folder."
    )


def _report_failures(search: Search) -> None:
    errors = (each.error for each in search.scored.values() if each.error)
    if error := next((each for each in errors if each != RULED_OUT), None):
        log.warning("Some candidates could not be scored, and count as the worst. One: %s", error)
