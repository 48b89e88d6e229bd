"""Moves towards better points. Points lie in [-1, 1]."""

import math

import numpy as np


def velocity(
    v: np.ndarray,
    x: np.ndarray,
    own_best: np.ndarray,
    best: np.ndarray,
    weights: tuple[float, float | np.ndarray, float | np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """A particle's next velocity, w·v + c1·r1·(p - x) + c2·r2·(g - x), for weights (w, c1, c2)."""
    w, c1, c2 = weights
    r1, r2 = rng.random((2, *x.shape))
    return w * v + c1 * r1 * (own_best - x) + c2 * r2 * (best - x)


def attract(x: np.ndarray, light: np.ndarray, absorption: float = 1.0) -> np.ndarray:
    """Fireflies drawn to one light: x + exp(-γρ²)·(light - x), ρ² the mean squared difference."""
    moved = x.copy()
    _pull(moved, light, math.exp(-absorption / x.shape[1]))
    return moved


def attract_to_brighter(x: np.ndarray, fitness: np.ndarray, absorption: float = 1.0) -> np.ndarray:
    """Each firefly drawn to every strictly better one in turn, the best last."""
    order = fitness.argsort(kind="stable")
    swarm, ranked = x[order], fitness[order]
    first_dimmer = ranked.searchsorted(ranked, side="right").tolist()
    fading = math.exp(-absorption / x.shape[1])
    # A light moves only for brighter ones, which come later, so it shines from where it started.
    for light in reversed(range(len(x) - 1)):
        _pull(swarm[first_dimmer[light] :], swarm[light], fading)
    return swarm[order.argsort()]


def _pull(x: np.ndarray, light: np.ndarray, fading: float) -> None:
    # In place and in few calls, since a swarm makes this step once for each of its agents.
    gap = light - x
    gap *= np.power(fading, np.vecdot(gap, gap))[:, None]
    x += gap


def encircle(x: np.ndarray, leaders: np.ndarray, a: float, rng: np.random.Generator) -> np.ndarray:
    """The grey wolves' move: the mean over leaders L of L - a·(2·r1 - 1)·|2·r2·L - x|."""
    r1, r2 = rng.random((2, len(leaders), *x.shape))
    r1 -= 0.5
    r1 *= np.abs(r2 * (2 * leaders[:, None]) - x)
    return (leaders.sum(axis=0) - 2 * a * r1.sum(axis=0)) / len(leaders)


def glide(x: np.ndarray, target: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """A flying squirrel's glide: x + 1.9·d·(target - x)."""
    return x + 1.9 * distance * (target - x)


def follow(
    x: np.ndarray, leader: np.ndarray, partner: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A spider monkey's move: x + r·(leader - x) + (2r' - 1)·(partner - x)."""
    r1, r2 = rng.random((2, *x.shape))
    return x + r1 * (leader - x) + (2 * r2 - 1) * (partner - x)
