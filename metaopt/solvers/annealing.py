"""Simulated annealing."""

from dataclasses import dataclass

from metaopt.core import Run, Steps
from metaopt.operators import fittest, spread, tolerance
from metaopt.solvers.one_plus_one import OnePlusOne
from metaopt.solvers.settings import Chance, Population, Weight


@dataclass(frozen=True)
class Annealing(OnePlusOne):
    """Simulated annealing: mutate one point, and accept a worse one with chance exp(-Δ/τ).

    Parameters
    ----------
    population : int
        The random points that set the start and the temperature, and the steps at each one.
    heat : float
        The first temperature, in standard deviations of those points' fitness.
    cooling : float
        The share of that temperature left at the end of the run; it falls geometrically.

    References
    ----------
    .. [1] Kirkpatrick, Gelatt and Vecchi, "Optimization by Simulated Annealing", Science 220, 1983.
    """

    population: Population = 30
    heat: Weight = 0.1
    cooling: Chance = 0.01

    def search(self, run: Run) -> Steps:
        x = run.sample(self.population)
        scores = yield x
        x, (fitness,) = fittest(x, scores, 1)
        hottest = self.heat * spread(scores)
        for progress in run.iterations():
            margins = tolerance(hottest * self.cooling**progress, self.population, run.rng)
            x, fitness = yield from self.walk(run, x, fitness, margins)
