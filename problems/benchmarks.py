"""Test problems for solver authors. Each has a known optimum, of fitness 0."""

import inspect
from collections.abc import Callable
from functools import partial

import numpy as np

from metaopt.core import FunctionProblem, Mask, Real, checked_count, unknown


def sphere(z: np.ndarray) -> np.ndarray:
    """One round bowl."""
    return (z**2).sum(axis=1)


def _ellipsoid(z: np.ndarray) -> np.ndarray:
    """One bowl, a thousand times longer than it is wide."""
    return (np.logspace(0, 6, z.shape[1]) * z**2).sum(axis=1)


def rosenbrock(z: np.ndarray) -> np.ndarray:
    """A narrow curved valley."""
    x = z + 1
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + z[:, :-1] ** 2).sum(axis=1)


def rastrigin(z: np.ndarray) -> np.ndarray:
    """A bowl under a grid of deep local minima."""
    return (z**2 + 10 * (1 - np.cos(2 * np.pi * z))).sum(axis=1)


def ackley(z: np.ndarray) -> np.ndarray:
    """One funnel in a nearly flat, rippled plain."""
    funnel = -20 * np.expm1(-0.2 * np.sqrt((z**2).mean(axis=1)))
    return funnel - np.e * np.expm1(np.cos(2 * np.pi * z).mean(axis=1) - 1)


def griewank(z: np.ndarray) -> np.ndarray:
    """A wide bowl with shallow local minima near its floor."""
    ripples = np.cos(z / np.sqrt(np.arange(1, z.shape[1] + 1))).prod(axis=1)
    return (z**2).sum(axis=1) / 4000 + (1 - ripples)


def _planted_mask(masks: np.ndarray, optimum: np.ndarray) -> np.ndarray:
    """Bits: the number that differ from a hidden mask (OneMax)."""
    return (masks != optimum).sum(axis=1)


def _planted_features(masks: np.ndarray, optimum: np.ndarray) -> np.ndarray:
    """Bits: the share of a few hidden features that is missed, and a small cost for any other."""
    return (~masks[:, optimum]).mean(axis=1) + 0.1 * (masks & ~optimum).mean(axis=1)


def _leading_ones(masks: np.ndarray, optimum: np.ndarray) -> np.ndarray:
    """Bits: the number from the first wrong one on, which makes wide plateaus."""
    return np.logical_or.accumulate(masks != optimum, axis=1).sum(axis=1)


def _trap(masks: np.ndarray, optimum: np.ndarray) -> np.ndarray:
    """Bits: blocks of four, in which every step but the last leads away from the optimum."""
    firsts = np.arange(0, len(optimum), 4)
    right = np.add.reduceat(masks == optimum, firsts, axis=1, dtype=int)
    return np.where(right == np.diff(firsts, append=len(optimum)), 0, right + 1).sum(axis=1)


# Each function, with the half-width of its usual box.
_CONTINUOUS = {
    "sphere": (sphere, 1.0),
    "ellipsoid": (_ellipsoid, 5.0),
    "rosenbrock": (rosenbrock, 2.048),
    "rastrigin": (rastrigin, 5.12),
    "ackley": (ackley, 32.768),
    "griewank": (griewank, 600.0),
}
# Each function, with the share of bits that are on in its optimum.
_BINARY = {
    "planted-mask": (_planted_mask, 0.5),
    "planted-features": (_planted_features, 0.2),
    "leading-ones": (_leading_ones, 0.5),
    "trap": (_trap, 0.5),
}

BENCHMARKS = {name: inspect.getdoc(each[0]) or "" for name, each in (_CONTINUOUS | _BINARY).items()}
"""A one-line summary of each test problem."""


class Benchmark(FunctionProblem):
    """A test problem. `solution` is its best candidate, and `optimum` that one's fitness."""

    optimum = 0.0

    def __init__(
        self,
        name: str,
        function: Callable[[np.ndarray], np.ndarray],
        variable: Real | Mask,
        solution: np.ndarray,
        seed: int,
    ) -> None:
        super().__init__(function, variable, vectorized=True)
        self.name, self.solution, self.seed = name, solution, seed

    def identity(self) -> str:
        return f"{self.name} seed={self.seed} solution={self.solution.tolist()}"


def benchmark_problem(
    name: str, dim: int | None = None, seed: int = 0, shifted: bool = True
) -> Benchmark:
    """One of `BENCHMARKS`, with 10 reals or 41 bits unless `dim` is given.

    The seed draws the rotation of a continuous function, and the optimum, which lies in the middle
    80% of the box. With `shifted=False` the optimum is the centre, or has its first bits on.
    """
    if name not in BENCHMARKS:
        raise unknown("test problem", name, BENCHMARKS)
    if dim is None:
        dim = 41 if name in _BINARY else 10
    dim, seed = checked_count("dim", dim, 2), checked_count("seed", seed, 0)
    # A stream apart from a search with the same seed, whose points would echo the optimum.
    rng = np.random.default_rng(seed).spawn(1)[0]
    if name in _BINARY:
        score, share = _BINARY[name]
        first_bits = np.arange(dim) < share * dim
        hidden = rng.permutation(first_bits) if shifted else first_bits
        return Benchmark(name, partial(score, optimum=hidden), Mask(dim), hidden, seed)
    function, width = _CONTINUOUS[name]
    rotation = np.linalg.qr(rng.standard_normal((dim, dim))).Q
    optimum = rng.uniform(-0.8 * width, 0.8 * width, dim) if shifted else np.zeros(dim)
    moved = partial(_moved, function, optimum, rotation)
    return Benchmark(name, moved, Real(-width, width, size=dim), optimum, seed)


def _moved(
    function: Callable[[np.ndarray], np.ndarray],
    optimum: np.ndarray,
    rotation: np.ndarray,
    x: np.ndarray,
) -> np.ndarray:
    # Unlike a BLAS product, einsum rounds a row in the same way whatever batch it is in.
    return function(np.einsum("ij,kj->ik", x - optimum, rotation))
