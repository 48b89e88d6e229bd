"""Random steps, and the two moves of the Flamingo search. Points lie in [-1, 1]."""

import numpy as np


def signs(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """-1 or +1, with equal odds."""
    return np.copysign(1.0, rng.random(shape) - 0.5)


def jitter(shape: tuple[int, ...], width: float, rng: np.random.Generator) -> np.ndarray:
    """Uniform steps of at most `width` either way."""
    return rng.uniform(-width, width, shape)


def levy(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Heavy-tailed steps of index 1.5, by Mantegna's method: 0.01·0.6966·n/|n'|^(2/3)."""
    n, m = rng.standard_normal((2, *shape))
    return 0.01 * 0.6966 * n / np.cbrt(m * m)


def forage(
    x: np.ndarray, best: np.ndarray, s1: np.ndarray, s2: np.ndarray, n1: np.ndarray, n2: np.ndarray
) -> np.ndarray:
    """A flamingo's step and beak scan, before diffusion: x + s1·g + n2·|n1·g + s2·x|."""
    return x + s1 * best + n2 * np.abs(n1 * best + s2 * x)


def migrate(x: np.ndarray, best: np.ndarray, spread: float, rng: np.random.Generator) -> np.ndarray:
    """A flamingo's flight along the line to the best point: x + spread·n·(g - x)."""
    return x + rng.normal(0.0, spread, x.shape) * (best - x)
