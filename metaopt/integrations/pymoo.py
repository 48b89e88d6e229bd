"""A metaopt problem inside a pymoo script."""

from functools import partial
from typing import Any

import numpy as np

from metaopt.core import Problem as MetaoptProblem
from metaopt.integrations.scoring import Scorer
from metaopt.solvers.bridges.pymoo import Pymoo, VectorProblem

__all__ = ["Problem", "Pymoo"]


class Problem(VectorProblem):
    """A metaopt problem as a vectorised pymoo problem.

    Its variables are bits for a mask, the numbers of a plain `Real`, and otherwise from 0 to 1.

    Parameters
    ----------
    problem : metaopt.Problem
    multi_objective : bool
        `F` holds the problem's objectives, not its one fitness.
    mixed : bool
        Declare `vars`, as `MixedVariableGA` needs.
    jobs : int
        Cores that score a population; -1 for all.
    """

    def __init__(
        self,
        problem: MetaoptProblem,
        *,
        multi_objective: bool = False,
        mixed: bool = False,
        jobs: int | None = 1,
    ) -> None:
        scorer = Scorer(problem, jobs)
        width = len(problem.objectives) if multi_objective else 1
        self.space = problem.space
        super().__init__(problem.space, width, partial(scorer, width=width), mixed)

    def decode(self, X: Any) -> Any:
        """The candidate that was scored for a solution, or for each of several, repair included."""
        if isinstance(X, dict) or (np.ndim(X) == 1 and not isinstance(X[0], dict)):
            return self.decode([X])[0]
        return self.space.decode(self.points(X))
