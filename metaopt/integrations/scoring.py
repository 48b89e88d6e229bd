"""Scores points for a library that runs its own loop."""

import logging
import weakref
from typing import Any, Self

import numpy as np

from metaopt.core import InputError, Problem, Workers, checked_evaluation
from metaopt.core.evaluation import RULED_OUT
from metaopt.solvers.bridges.genes import FAILED

log = logging.getLogger("metaopt")


def checked_problem(problem: Any) -> Problem:
    if not isinstance(problem, Problem):
        raise InputError(
            f"A {type(problem).__name__} is not a metaopt problem. "
            "Wrap a function in FunctionProblem(f, space)."
        )
    return problem


class Scorer:
    """A problem with workers of its own, which last as long as it does."""

    def __init__(self, problem: Problem, jobs: int | None) -> None:
        self.problem, self._workers = checked_problem(problem), Workers(jobs)
        self._warned = False
        weakref.finalize(self, self._workers.close)

    def __call__(self, points: np.ndarray, width: int) -> np.ndarray:
        """A row for each point: its fitness if `width` is 1, and otherwise its objectives."""
        space, objectives = self.problem.space, len(self.problem.objectives)
        evaluations = self.problem.assess(space.decode(points), self._workers)
        values = np.full((len(points), width), FAILED)
        for row, value in zip(values, evaluations, strict=True):
            each = checked_evaluation(value, objectives, space.dim)
            if each.status == "complete":
                row[:] = each.fitness if width == 1 else each.objectives
            elif not self._warned and each.error != RULED_OUT:
                self._warned = True
                log.warning("Candidates that fail score %g. The first: %s", FAILED, each.error)
        return values

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # pymoo copies its problem, data and all, for each entry of a history

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self._workers.jobs)
