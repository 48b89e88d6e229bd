"""What `metaopt select` does, as one method of a comparison."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import ClassVar

from metaopt.core import InputError, make_solver
from metaopt.detectors import Detector, build_model
from metaopt.methods.base import CONSTRAINTS, Method, RunRecord, Task
from metaopt.methods.frontier.judge import Judge
from metaopt.methods.frontier.search import FrontierSearch
from metaopt.methods.searches import SolverSearch


@dataclass(frozen=True)
class Select(Method):
    """The fewest features that `detector` scores within `tolerance` points of its best.

    Unlike the command, it never samples a large table.
    """

    searches_whole_space: ClassVar[bool] = True
    reads = CONSTRAINTS | {"starts"}

    detector: str = "lightgbm"
    tolerance: float = 0.25
    population: int = 30

    def __post_init__(self) -> None:
        self._frontier(), build_model(self.detector)  # each refuses a wrong setting before any work
        if not (isinstance(self.tolerance, Real) and 0 <= self.tolerance < 100):
            raise InputError(f"tolerance is in points, from 0 to 100, not {self.tolerance!r}.")

    def run(self, task: Task) -> RunRecord:
        problem = task.problem
        detector = Detector(self.detector, preprocess=problem.preprocess, seed=problem.seed)
        judges = Judge.of_problem(detector, problem, problem.X).stages()
        record = self._frontier().run(replace(task, judges=judges))
        return replace(record, frontier=None)  # or the report would be that of a select

    def _frontier(self) -> FrontierSearch:
        search = SolverSearch(make_solver("auto", population=self.population), final_pick=True)
        return FrontierSearch(search, self.tolerance)
