"""Makes sure that stored evaluations still hold for the problem that is about to reuse them."""

import math
from collections.abc import Sequence

from metaopt.core.errors import InputError
from metaopt.core.evaluation import checked_evaluation
from metaopt.core.journal import Record
from metaopt.core.problem import FunctionProblem, Problem
from metaopt.core.workers import Workers

# A stored candidate that scores one other value this often in a row is not merely noisy.
_RETRIES = 5


def check_unchanged(problem: Problem, stored: Sequence[Record], workers: Workers) -> None:
    """Score a stored candidate again, unless the problem's own `identity` covers its data.

    Nothing else shows a change in what a user's function reads. A noisy function passes.
    """
    record = next((each for each in stored if each.evaluation.status == "complete"), None)
    if not record or type(problem).identity not in (Problem.identity, FunctionProblem.identity):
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
