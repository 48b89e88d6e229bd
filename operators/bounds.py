"""Between the unit cube, which solvers yield, and the box [-1, 1], where equations are written."""

import numpy as np


def to_box(u: np.ndarray) -> np.ndarray:
    """The points of [-1, 1] that stand for points of the unit cube."""
    return 2.0 * u - 1.0


def to_cube(x: np.ndarray) -> np.ndarray:
    """The points of the unit cube that stand for points of [-1, 1]."""
    return 0.5 * x + 0.5


def clip(x: np.ndarray, low: float = -1.0, high: float = 1.0) -> np.ndarray:
    """`np.clip`, without the overhead that outweighs the work on one population."""
    return np.minimum(np.maximum(x, low), high)
