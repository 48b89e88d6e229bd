"""Choosing parents, partners and survivors. Lower fitness is better, and +inf is allowed."""

import math

import numpy as np


def tournament(
    fitness: np.ndarray, count: int, rng: np.random.Generator, size: int = 3
) -> np.ndarray:
    """The indices of the winners of `count` tournaments among `size` random agents each."""
    # The winner of a tournament is the entrant of least rank.
    ranks = rng.random((size, count)).min(axis=0) * len(fitness)
    return fitness.argsort(kind="stable")[ranks.astype(np.intp)]


def fittest(x: np.ndarray, fitness: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The best `count` rows and their fitness, best first. Earlier rows win ties."""
    order = fitness.argsort(kind="stable")[:count]
    return x[order], fitness[order]


def survivors(
    x: np.ndarray, fitness: np.ndarray, rivals: np.ndarray, scores: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best `count` of two groups, best first. Rivals win ties, to cross plateaus."""
    return fittest(np.concatenate([rivals, x]), np.concatenate([scores, fitness]), count)


def replace(
    x: np.ndarray, fitness: np.ndarray, rivals: np.ndarray, scores: np.ndarray, won: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each agent and its fitness, or its rival's where `won`."""
    return np.where(won[:, None], rivals, x), np.where(won, scores, fitness)


def partners(population: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices `(count, population)` of other agents, distinct if there are enough of them."""
    keys = rng.random((population, population))
    np.fill_diagonal(keys, np.inf)
    return keys.argsort(axis=1)[:, np.arange(count) % (population - 1)].T


def roulette(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` indices drawn with replacement, in proportion to `weights`."""
    edges = weights.cumsum()
    return edges.searchsorted(rng.random(count) * edges[-1])


def tolerance(temperature: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Margins for the Metropolis rule: each exceeds a worsening Δ with chance exp(-Δ/τ)."""
    return temperature * rng.standard_exponential(count)


def spread(fitness: np.ndarray) -> float:
    """The standard deviation of the fitnesses that did not fail, or 0."""
    finite = fitness[np.abs(fitness) < 1e150]  # a larger one is a penalty, whose square overflows
    return float(finite.std()) if len(finite) else 0.0


def upper_confidence(quality: float, uses: int, all_uses: int, exploration: float) -> float:
    """A bandit's score of an arm: q + c·√(2·ln(Σm)/m), and infinite while it is untried."""
    return quality + exploration * math.sqrt(2 * math.log(all_uses) / uses) if uses else math.inf
