"""Any optimizer that calls a function itself, as a solver."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from metaopt.core import InputError, Run, Steps, checked_count, planned_budget
from metaopt.solvers.bridges.base import Bridge
from metaopt.solvers.bridges.genes import Genes
from metaopt.solvers.bridges.guest import draw_seed
from metaopt.solvers.bridges.relay import Relay


@dataclass(frozen=True)
class Job:
    """What an adapted optimizer is asked to minimise.

    Attributes
    ----------
    function : callable
        The fitness of a vector, or of each row of a matrix. At a limit it ends the optimizer.
        Call it in this process. The rows of a matrix are scored on all `jobs`.
    low, high : array (dim,)
        The bounds. A bit is on above 0.5.
    x0 : array (dim,)
        The user's first starting point; without one, and after a restart, a random point.
    budget : int
        The evaluations that are left, for an optimizer that plans ahead.
    population, seed : int
    """

    function: Callable[[Any], Any]
    low: np.ndarray
    high: np.ndarray
    x0: np.ndarray
    budget: int
    population: int
    seed: int

    @property
    def bounds(self) -> list[tuple[float, float]]:
        """A (low, high) pair for each variable, as SciPy takes them."""
        return list(zip(self.low.tolist(), self.high.tolist(), strict=True))


class Adapter(Bridge):
    """An optimizer that calls a function itself. Every `population` calls are one iteration."""

    optimize: ClassVar[Callable[[Job], object]]

    def __init__(self, population: int = 30) -> None:
        self.population = checked_count("population", population, 1)
        super().__init__(type(self).optimize, population=population)

    def search(self, run: Run) -> Steps:
        genes, relay = Genes(run.space), Relay(run)
        calls = 0  # in this iteration

        def function(x: Any) -> Any:
            nonlocal calls
            points = genes.points(x)
            if calls >= self.population:
                relay.next_iteration()
                calls = 0
            calls += len(points)
            fitness = relay.score(points)
            return fitness if np.ndim(x) == 2 else float(fitness[0])

        def optimize() -> None:
            low, high = np.full(genes.count, genes.low), np.full(genes.count, genes.high)
            x0 = genes.of(run.rng.random(genes.count) if run.evaluations else run.sample(1)[0])
            planned = planned_budget(run.budget, run.max_iterations, self.population)
            left = max(planned - run.evaluations, 1)
            type(self).optimize(Job(function, low, high, x0, left, self.population, draw_seed(run)))

        yield from relay.steps(type(self).__name__, optimize)


def adapt(optimize: Callable[[Job], object]) -> type[Adapter]:
    """Make a solver class of a function that runs an optimizer on a `Job`.

    The optimizer is stopped at the budget, and started again if it returns before. What it
    returns is ignored. Its draws from `random` and `numpy.random` follow the run's seed.
    """
    if not callable(optimize):
        raise InputError(f"adapt takes a function of one Job, not {optimize!r}.")
    members = {
        "optimize": staticmethod(optimize),
        "__doc__": optimize.__doc__,
        "__module__": optimize.__module__,
    }
    return type(getattr(optimize, "__name__", "adapted"), (Adapter,), members)
