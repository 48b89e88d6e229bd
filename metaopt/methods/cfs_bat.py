"""CFS-BA: the bat algorithm on the CFS merit."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from metaopt.core import FunctionProblem, Solver, make_solver
from metaopt.filters import cfs_merit
from metaopt.methods.base import CONSTRAINTS, Method, RunRecord, Task, record_of_mask


@dataclass(frozen=True)
class CfsBat(Method):
    """The bat algorithm maximises the CFS merit, and so trains no model while it searches.

    The budget counts merits. The fitness is the wrapper's, of the subset with the best merit.
    """

    direct: ClassVar[bool] = False
    reads = CONSTRAINTS | {"starts"}

    population: int = 30

    def __post_init__(self) -> None:
        self._solver()  # refuses a wrong setting before any work

    def run(self, task: Task) -> RunRecord:
        problem, merit = task.problem, cfs_merit(task.problem.X, task.problem.y, seed=task.seed)

        def negative_merit(masks: np.ndarray) -> np.ndarray:
            return -merit(masks[:, problem.bit_of_column])

        merits = FunctionProblem(
            negative_merit, problem.space, vectorized=True, starts=problem.starts
        )
        result = task.search(self._solver(), merits)
        return record_of_mask(
            task,
            result.best,
            evaluations=result.evaluations,
            distinct=result.distinct,
            stopped_by=result.stopped_by,
            notes=[*merit.notes, "The bat algorithm searches the CFS merit, not the fitness."],
        )

    def _solver(self) -> Solver:
        return make_solver("bat", population=self.population)
