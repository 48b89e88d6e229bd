"""The nearest hits and misses of ReliefF.

Tables have the shape (columns, rows). Numbers are scaled to [0, 1] and categories are whole
codes, so min(|a - b|, 1) is the difference in both kinds of column.
"""

import numpy as np

from metaopt.kernels.compiling import kernel

# The distances from this many targets to this many rows fit the first-level cache.
TARGETS, ROWS = 16, 384


@kernel
def relief_weights(columns: np.ndarray, y: np.ndarray, targets: np.ndarray, k: int) -> np.ndarray:
    """Each column's mean difference to the targets' k nearest misses, less that to their hits."""
    sizes = np.bincount(y)
    weights = np.zeros(len(columns))
    for start in range(0, len(targets), TARGETS):
        batch = targets[start : start + TARGETS]
        nearest = _nearest_by_class(columns, y, batch, len(sizes), k)
        for t, target in enumerate(batch):
            for label in range(len(sizes)):
                rows = nearest[t, label][nearest[t, label] >= 0]
                hit = label == y[target]
                share = -1.0 if hit else sizes[label] / (len(y) - sizes[y[target]])
                for j in range(len(columns)):
                    total = 0.0
                    for row in rows:
                        total += min(abs(columns[j, row] - columns[j, target]), 1.0)
                    weights[j] += share * total / max(len(rows), 1)
    return weights / len(targets)


@kernel
def _nearest_by_class(
    columns: np.ndarray, y: np.ndarray, targets: np.ndarray, n_classes: int, k: int
) -> np.ndarray:
    """Rows (targets, classes, k), or -1 where a class runs out. Ties go to the earlier row."""
    nearest = np.full((len(targets), n_classes, k), -1)
    distances = np.full((len(targets), n_classes, k), np.inf, np.float32)
    tile = np.empty((len(targets), ROWS), np.float32)
    for start in range(0, len(y), ROWS):
        stop = min(start + ROWS, len(y))
        _fill_distances(tile, columns, targets, start, stop)
        for t in range(len(targets)):
            for row in range(start, stop):
                distance, label, place = tile[t, row - start], y[row], k - 1
                if distance >= distances[t, label, place] or row == targets[t]:
                    continue
                while place and distance < distances[t, label, place - 1]:
                    distances[t, label, place] = distances[t, label, place - 1]
                    nearest[t, label, place] = nearest[t, label, place - 1]
                    place -= 1
                distances[t, label, place] = distance
                nearest[t, label, place] = row
    return nearest


@kernel
def _fill_distances(
    tile: np.ndarray, columns: np.ndarray, targets: np.ndarray, start: int, stop: int
) -> None:
    tile[:] = 0
    one = np.float32(1)
    for j in range(len(columns)):
        values = columns[j, start:stop]
        for t in range(len(targets)):
            own = columns[j, targets[t]]
            for i in range(len(values)):
                tile[t, i] += min(abs(values[i] - own), one)
