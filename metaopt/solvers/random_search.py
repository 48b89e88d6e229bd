"""Random search, the baseline that every other solver has to beat."""

from dataclasses import dataclass

from metaopt.core import Run, Steps
from metaopt.solvers.settings import CheckedSolver, Count


@dataclass(frozen=True)
class RandomSearch(CheckedSolver):
    """Uniform random points, the baseline.

    Parameters
    ----------
    population : int
        Points in a batch.
    """

    population: Count = 30

    def search(self, run: Run) -> Steps:
        yield run.sample(self.population)
        for _ in run.iterations():
            yield run.rng.random((self.population, run.space.dim))
