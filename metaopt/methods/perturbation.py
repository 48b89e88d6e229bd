"""Functional perturbation: the union of a search and two rankers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metaopt.core import InputError, Solver, make_solver
from metaopt.filters import HpTTTree, XavNDRelief
from metaopt.methods.base import Method, RunRecord, Task, record_of_mask
from metaopt.methods.sizing import rank_bits, to_bits
from metaopt.operators import prefix_points


@dataclass(frozen=True)
class FunctionalPerturbation(Method):
    """The union of ICS-FSO's subset and the `top` features of HpTT-DT and of XavND-Relief.

    The union takes the last evaluation.
    Under a limit on the size, the features that more of the three chose stay.
    """

    population: int = 30
    top: int = 10

    def __post_init__(self) -> None:
        self._solver()  # refuses a wrong setting before any work
        if not (isinstance(self.top, int) and self.top > 0):
            raise InputError(f"top must be a whole number from 1, not {self.top!r}.")

    def run(self, task: Task) -> RunRecord:
        orders, notes = [], []
        for ranker in (HpTTTree(), XavNDRelief()):
            fitted = rank_bits(task, ranker)[1]
            useful = fitted.order_[fitted.scores_[fitted.order_] != 0]
            orders.append(to_bits(task, useful))
            notes += fitted.notes_
        subsets = [order[: self.top] for order in orders]

        # The union takes the last evaluation of the budget.
        evaluations, distinct, stopped_by = 0, 0, "budget"
        if task.budget != 1:
            result = task.search(self._solver(), reserve=1)
            subsets.append(np.flatnonzero(result.best))
            evaluations, distinct = result.evaluations, result.distinct
            stopped_by = result.stopped_by
        return record_of_mask(
            task,
            union_point(subsets, orders, task.problem.space.dim),
            evaluations=evaluations + 1,
            distinct=distinct + 1,
            stopped_by=stopped_by,
            notes=notes,
        )

    def identity(self) -> str:
        return f"{super().identity()} {self._solver()}"

    def _solver(self) -> Solver:
        return make_solver("ics-fso", population=self.population)


def union_point(
    subsets: Sequence[np.ndarray], orders: Sequence[np.ndarray], dim: int
) -> np.ndarray:
    """A point for the union, which repair trims or fills by votes, then by place in `orders`."""
    votes = np.bincount(np.concatenate(subsets), minlength=dim)
    places = np.full(dim, dim)
    for order in orders:
        places[order] = np.minimum(places[order], np.arange(len(order)))
    return prefix_points(np.lexsort((places, -votes)), [np.count_nonzero(votes)], dim)
