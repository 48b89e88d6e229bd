"""A search whose answer is a frontier: the best subset of each size, and the one to use."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeGuard

import numpy as np

from metaopt.methods.base import Method, RunRecord, Task, record_of_search
from metaopt.methods.frontier import proposals
from metaopt.methods.frontier.race import Entry, Race, best_of_each_size
from metaopt.methods.searches import SolverSearch
from metaopt.solvers.auto import Auto
from metaopt.solvers.auto.every_size import EverySize, ladder
from metaopt.solvers.random_search import RandomSearch

# Elimination is judged at these sizes, to be set beside the search.
_RIVAL_SIZES = (1, 2, 3, 5, 8)
# Scores that differ by less than this are level.
_LEVEL = 0.001
_FAR_BEHIND = 0.01


@dataclass(frozen=True)
class FrontierSearch(Method):
    """A solver and elimination propose subsets of every size, and the task's judges score them.

    Parameters
    ----------
    tolerance : float or None
        The points of the metric that may be lost against the best score. With None, the pick
        is the best under the problem's `size_weight`.
    """

    searches_whole_space: ClassVar[bool] = True

    search: SolverSearch
    tolerance: float | None

    @property
    def reads(self) -> frozenset[str]:
        return self.search.reads | {"tolerance"}

    def identity(self) -> str:
        """The tolerance is a setting, which a store compares itself."""
        return self.search.identity()

    def check(self, task: Task) -> None:
        """`auto` starts from rankings that are too slow to make twice. It refuses no mask."""
        if self._is_auto:
            SolverSearch(RandomSearch()).check(replace(task, journal=None))
        else:
            self.search.check(task)

    def run(self, task: Task) -> RunRecord:
        problem, workers = task.problem, task.workers
        order = proposals.eliminated(problem)
        record = self._search(task, order)
        assert record.result
        found = proposals.finalists(problem, record.result, workers)

        (largest,) = proposals.prefixes(problem, order, [len(order)])
        race = Race(problem, task.judges, largest, workers)
        rivals = [*proposals.prefixes(problem, order, _RIVAL_SIZES), largest]
        race.enter([*found, *rivals])
        reached = found.sum(axis=1).max()
        rivals += self._climb(race, order, reached)
        at_chance = not race.beats_chance()
        pick = race.largest if at_chance else self._pick(race, order)

        allowed = np.isin(np.arange(problem.space.dim), order)
        whole = task.judges[-1].judge_one(tuple(problem.columns(allowed)), workers)
        # Past the search's sizes only elimination's subsets were judged. One that is far behind a
        # smaller subset is not the best of its size, since padding that one would beat it.
        points = race.frontier()
        floors = np.maximum.accumulate([each.score for each in points]) - _FAR_BEHIND
        points = [
            each
            for each, floor in zip(points, floors, strict=True)
            if each.score >= floor or each.mask.sum() <= reached or each in (pick, race.largest)
        ]
        eliminated = best_of_each_size(race.enter(rivals))
        record.frontier = {
            "points": [_point(problem, each.mask, each.score) for each in points],
            "elimination": [_point(problem, each.mask, each.score) for each in eliminated],
            "all_features": _point(problem, allowed, whole.score),
            "tolerance": self.tolerance,
            "at_chance": at_chance,
        }
        record.notes += race.notes()
        record.features, record.inner_score = list(pick.features), pick.score
        record.fitness = problem.assess(pick.mask[None], workers)[0].fitness
        return record

    @property
    def _is_auto(self) -> bool:
        """`EverySize` has only a population, so `auto` with other settings runs as it is."""
        solver = self.search.solver
        return isinstance(solver, Auto) and solver == Auto(solver.population)

    def _search(self, task: Task, order: np.ndarray) -> RunRecord:
        solver: Any = self.search.solver
        if not self._is_auto:
            return replace(self.search, final_pick=False).run(task)
        result = task.search(EverySize(tuple(order.tolist()), solver.population))
        return record_of_search(task.problem, result)

    def _climb(self, race: Race, order: np.ndarray, reached: int) -> list[np.ndarray]:
        """Beyond the search's largest subset, elimination's enter until the scores level off."""
        sizes = [size for size in ladder(len(order))[8:-1] if size > reached]
        masks: list[np.ndarray] = []
        for start in range(0, len(sizes), 2):
            scores = [each.score for each in race.frontier()]
            if max(scores[:-2], default=-np.inf) >= max(scores) - _LEVEL:
                break
            masks += list(proposals.prefixes(race.problem, order, sizes[start : start + 2]))
            race.enter(masks)
        return masks

    def _pick(self, race: Race, order: np.ndarray) -> Entry:
        """Where no size just below the pick was tried, the pick less its weakest bits is."""
        pick = race.pick(self.tolerance)
        size = int(pick.mask.sum())
        smaller = [int(each.mask.sum()) for each in race.frontier() if each.mask.sum() < size]
        if not smaller or size - smaller[-1] < 2:
            return pick
        race.enter(
            proposals.prefixes(race.problem, order[pick.mask[order]], [(size + smaller[-1]) // 2])
        )
        return race.pick(self.tolerance)


def can_propose(method: Method) -> TypeGuard[SolverSearch]:
    """Whether a method is a solver on all columns. A filter's or a composition's answer stands."""
    return isinstance(method, SolverSearch) and method.searches_whole_space


def _point(problem: Any, mask: np.ndarray, score: float) -> dict[str, Any]:
    share = float(problem.share(mask)[0])
    return {"features": list(problem.columns(mask)), "inner_score": score, "cost_share": share}
