"""A small Gaussian process around the best point, which picks the moves worth scoring."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from metaopt.core import Space
from metaopt.solvers.auto_archive import Archive

_NOISE = 0.05  # as a share of the prior variance
# Standard deviations of benefit of the doubt. Masks get less, having blind draws beside them.
_OPTIMISM, _MASK_OPTIMISM = 2.0, 0.5


def screen(archive: Archive, proposals: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The `count` proposals with the lowest confidence bound, each pick informing the next."""
    rows, space = archive.near(), archive.run.space
    fitness = _warped(archive.fitness[rows])
    if not count or not fitness.any():
        return proposals[:count]
    z = _embedded(np.vstack([archive.x[rows], proposals]), len(rows), weights, space)
    known, new = z[: len(rows)], z[len(rows) :]
    gram = _kernel(known, known) + _NOISE * np.eye(len(rows))
    root = cholesky(gram, lower=True, check_finite=False)
    right = np.column_stack([fitness, _kernel(known, new)])
    solved = solve_triangular(root, right, lower=True, check_finite=False)
    residuals, explained = solved[:, 0], solved[:, 1:]
    mean, variance = residuals @ explained, 1 - (explained**2).sum(axis=0)
    doubt = (_MASK_OPTIMISM if space.mask else _OPTIMISM) * np.sqrt((residuals**2).mean())
    picked: list[int] = []
    for _ in range(count):
        # Rounded, so that the last bits of a BLAS sum never decide between equal moves.
        bound = np.round(mean - doubt * np.sqrt(np.maximum(variance, 0)), 7)
        bound[picked] = np.inf
        picked.append(pick := int(bound.argmin()))
        shared = _kernel(new[[pick]], new)[0] - explained[:, pick] @ explained
        shared /= np.sqrt(max(variance[pick], 0) + 0.1 * _NOISE)
        explained, variance = np.vstack([explained, shared]), variance - shared**2
    return proposals[picked]


def _warped(fitness: np.ndarray) -> np.ndarray:
    """Standard scores on a scale that keeps a few bad points from hiding the small differences."""
    finite = np.isfinite(fitness)
    if not finite.any():
        return np.zeros(len(fitness))
    excess = np.where(finite, fitness, fitness[finite].max()) / 2 - fitness.min() / 2
    if not excess.any():
        return excess
    typical = max(np.sort(excess)[int(0.8 * len(excess))], 1e-9 * excess.max())
    warped = np.log1p(2 * (excess / typical))
    return (warped - warped.mean()) / warped.std()


def _embedded(x: np.ndarray, known: int, weights: np.ndarray, space: Space) -> np.ndarray:
    """Coordinates whose squared distance is the kernel's: choices one-hot, numbers to scale."""
    varies = (x != x[0]).any(axis=0)
    if space.mask:
        return x[:, varies] * np.sqrt(weights[varies])
    in_mask = space.is_bit & (weights < 1)
    numbers, others = ~space.is_bit & ~space.is_choice, max(int((~in_mask).sum()), 1)
    scale = np.sqrt(np.where(in_mask, weights, 1 / others))
    scale[numbers] /= 1.5 * np.maximum(x[:known, numbers].std(axis=0), 1e-12)
    parts = [((x - x[0]) * scale)[:, varies & ~space.is_choice]]
    for column in np.flatnonzero(varies & space.is_choice):
        parts.append((x[:, [column]] == np.unique(x[:, column])) * scale[column])
    return np.hstack(parts)


def _kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    squared = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    return np.exp(-np.maximum(squared, 0))
