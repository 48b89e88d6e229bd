"""A metaopt problem inside a DEAP script."""

from collections.abc import Callable, Iterable
from typing import Any

from metaopt.core import Problem
from metaopt.integrations.scoring import Scorer
from metaopt.solvers.bridges.deap import Deap, check_weights, weighted
from metaopt.solvers.bridges.genes import Genes

__all__ = ["Deap", "Evaluator", "register"]


class Evaluator:
    """A problem's `evaluate` and batched `map`, for a DEAP toolbox.

    Genes are bits for a mask, the numbers of a plain `Real`, and otherwise from 0 to 1. A fitness
    with one weight gets the problem's fitness, and one with several its objectives. Where a
    weight is positive, the value is 1 minus that, so a script that maximises stays as it is.
    """

    def __init__(self, problem: Problem, jobs: int | None = 1) -> None:
        self._scorer = Scorer(problem, jobs)
        self._genes = Genes(problem.space)

    def evaluate(self, individual: Any) -> tuple[float, ...]:
        return self._values([individual])[0]

    def map(self, function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
        """The built-in `map`, except that `evaluate` scores all its individuals as one batch."""
        if getattr(function, "func", function) != self.evaluate:
            return list(map(function, *iterables))
        individuals = list(iterables[0])
        return self._values(individuals) if individuals else []

    def decode(self, individual: Any) -> Any:
        """The candidate that is scored for an individual, repair included."""
        return self._scorer.problem.space.decode(self._genes.points(individual))[0]

    def _values(self, individuals: list[Any]) -> list[tuple[float, ...]]:
        first = individuals[0]
        weights = first.fitness.weights if hasattr(first, "fitness") else (-1.0,)
        check_weights(weights, len(self._scorer.problem.objectives))
        rows = self._scorer(self._genes.points(individuals), len(weights))
        return [weighted(row, weights) for row in rows]


def register(toolbox: Any, problem: Problem, *, jobs: int | None = 1) -> Evaluator:
    """Give a toolbox the problem's `evaluate` and `map`, which scores on `jobs` cores."""
    evaluator = Evaluator(problem, jobs)
    toolbox.register("evaluate", evaluator.evaluate)
    toolbox.register("map", evaluator.map)
    return evaluator
