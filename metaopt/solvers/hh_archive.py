"""The hyper-heuristic of HH-SVM, for several objectives."""

from dataclasses import dataclass

import numpy as np

from metaopt.core import Run, Steps
from metaopt.operators import replace
from metaopt.solvers.bandit import Bandit
from metaopt.solvers.hh import HH, move


@dataclass(frozen=True)
class HHArchive(HH):
    """Multi-objective hyper-heuristic: each agent has its own trade-off (a reconstruction).

    Agent i minimises λ·error + (1 - λ)·cost, with λ evenly spaced from 0.5 to 1. The cost is the
    last objective, and each agent mixes the others into its error in its own random shares.
    The archive of non-dominated points is `Result.front`; its member of least error guides all.
    """

    multi_objective = True

    def search(self, run: Run) -> Steps:
        bandit = Bandit(6, self.exploration)
        weights = trade_offs(self.population, run.n_objectives, run.rng)
        x, objectives = yield from self.start(run)
        guide, guide_objectives = least_error(x, objectives)
        fitness = weigh(objectives, weights)
        for _ in run.iterations():
            chosen = bandit.choose(len(x))
            trial, objectives = yield from self.visit(run, move(x, guide, chosen, run.rng), x)
            scores = weigh(objectives, weights)
            bandit.reward(chosen, scores < fitness)
            x, fitness = replace(x, fitness, trial, scores, scores <= fitness)
            guide, guide_objectives = least_error(
                np.concatenate([trial, guide]), np.concatenate([objectives, guide_objectives])
            )


def trade_offs(agents: int, objectives: int, rng: np.random.Generator) -> np.ndarray:
    """Each agent's weight on each objective."""
    if objectives == 1:
        return np.ones((agents, 1))
    on_error = np.linspace(0.5, 1.0, agents)[:, None]
    return np.hstack([on_error * rng.dirichlet(np.ones(objectives - 1), agents), 1 - on_error])


def weigh(objectives: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each agent's weighted sum. An objective of weight 0 is left out, as it may be infinite."""
    return (np.where(weights > 0, objectives, 0.0) * weights).sum(axis=1)


def least_error(x: np.ndarray, objectives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The non-dominated point of least error: the cost breaks ties."""
    first = np.lexsort([objectives[:, -1], objectives[:, :-1].sum(axis=1)])[:1]
    return x[first], objectives[first]
