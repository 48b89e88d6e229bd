"""A hybrid of the grey wolf optimiser and the genetic algorithm."""

from dataclasses import dataclass

import numpy as np

from metaopt.core import Run, Steps
from metaopt.operators import encircle, fittest, survivors, to_box, to_cube
from metaopt.solvers.ga import GA
from metaopt.solvers.gwo import GWO


@dataclass(frozen=True)
class GAGWO(GWO):
    """Grey wolves whose worse half is replaced by a GA's children each step (a reconstruction)."""

    def search(self, run: Run) -> Steps:
        ga, half = GA(), self.population // 2
        x, fitness = yield from self.start(run)
        leaders, lowest = fittest(x, fitness, self.leaders)
        for progress in run.iterations():
            moved = encircle(x, leaders, 2 * (1 - progress), run.rng)
            x, fitness = yield from self.visit(run, moved, x)
            leaders, lowest = survivors(leaders, lowest, x, fitness, self.leaders)

            children = to_box(ga.breed(run, to_cube(x), fitness, half))
            children, scores = yield from self.visit(run, children, children)
            leaders, lowest = survivors(leaders, lowest, children, scores, self.leaders)
            x, fitness = fittest(x, fitness, self.population - half)
            x, fitness = np.concatenate([x, children]), np.concatenate([fitness, scores])
