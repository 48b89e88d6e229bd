"""Points whose masks are the first few bits of an order."""

import numpy as np
from numpy.typing import ArrayLike


def prefix_points(order: np.ndarray, sizes: ArrayLike, dim: int) -> np.ndarray:
    """A point for each prefix. Coordinates fall along the order, so that repair follows it too."""
    falling, place = np.zeros(dim), np.full(dim, np.inf)
    falling[order], place[order] = np.linspace(0.49, 0.01, len(order)), np.arange(len(order))
    return falling + 0.5 * (place < np.reshape(sizes, (-1, 1)))
