"""The (1+1) evolutionary algorithm."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from metaopt.core import Run, Steps
from metaopt.operators import Mutation, choose_genes, draw_mutation, fittest, repair
from metaopt.solvers.settings import CheckedSolver, Count, Weight


@dataclass(frozen=True)
class OnePlusOne(CheckedSolver):
    """(1+1) evolutionary algorithm: mutate one point, and keep the change unless it is worse.

    Each candidate depends on the one before, so several jobs share only the work within one.

    Parameters
    ----------
    population : int
        The random points of which the best is the start, and the steps in an iteration.
    mutations : float
        The expected number of mutated genes; a step that draws none mutates one.

    References
    ----------
    .. [1] Droste, Jansen and Wegener, "On the Analysis of the (1+1) Evolutionary Algorithm",
       Theoretical Computer Science 276, 2002.
    """

    population: Count = 30
    mutations: Weight = 1.0

    def search(self, run: Run) -> Steps:
        x = run.sample(self.population)
        x, (fitness,) = fittest(x, (yield x), 1)
        for _ in run.iterations():
            x, fitness = yield from self.walk(run, x, fitness, np.zeros(self.population))

    def walk(
        self, run: Run, x: np.ndarray, fitness: float, margins: np.ndarray
    ) -> Generator[np.ndarray, np.ndarray, tuple[np.ndarray, float]]:
        """One step for each margin, kept unless it is worse by more than that margin."""
        shape = len(margins), run.space.dim
        genes = choose_genes(shape, self.mutations, run.rng, at_least_one=True)
        scales, shifts = draw_mutation(genes, run.space, run.rng)
        x = repair(x, run.space)
        for scale, shift, margin in zip(scales, shifts, margins.tolist(), strict=True):
            trial = Mutation(scale, shift).apply(x)
            score = (yield trial)[0]
            if score <= fitness + margin:
                x, fitness = repair(trial, run.space), score
        return x, fitness
