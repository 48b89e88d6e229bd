"""Sequential floating forward selection."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from metaopt.solvers.forward import Forward
from metaopt.solvers.sequential import best_flip


@dataclass(frozen=True)
class Floating(Forward):
    """Floating selection: forward steps, and backward ones while they beat the best of that size.

    References
    ----------
    .. [1] Pudil, Novovičová and Kittler, "Floating Search Methods in Feature Selection", Pattern
       Recognition Letters 15, 1994.
    """

    def backtrack(
        self, mask: np.ndarray, free: np.ndarray, fewest: int, lowest: np.ndarray
    ) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
        while mask.sum() > fewest:
            dropped, fitness = yield from best_flip(mask, free & mask)
            if not fitness < lowest[mask.sum() - 1]:
                break
            mask[dropped] = False
            lowest[mask.sum()] = fitness
        return mask
