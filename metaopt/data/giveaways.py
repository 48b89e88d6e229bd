"""Finds columns that alone nearly predict the label."""

import numpy as np
import pandas as pd

from metaopt.data.frames import is_categorical, number_blocks

GIVEAWAY_SCORE = 0.95
_FEWEST_CLASS_ROWS = 4
_SAMPLED_CELLS = 4_000_000


def lone_scores(X: pd.DataFrame, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each column's balanced accuracy as the only feature, over two halves of a sample of `rows`.

    The sample takes equally from the classes, and leaves out those too small to tell anything.
    """
    labels = y[rows]
    classes = np.flatnonzero(np.bincount(labels) >= _FEWEST_CLASS_ROWS)
    scores = np.zeros(X.shape[1])
    if len(classes) < 2:
        return scores
    size = np.clip(_SAMPLED_CELLS // max(1, X.shape[1]), 400, 20_000)
    each = max(_FEWEST_CLASS_ROWS, size // len(classes))
    rng = np.random.default_rng(0)
    drawn = [rng.permutation(rows[labels == label])[:each] for label in classes]
    lookup = _Lookup(np.repeat(np.arange(len(classes)), [len(part) for part in drawn]))
    frame = X.take(np.concatenate(drawn))
    for positions, block in number_blocks(frame):
        scores[positions] = [lookup.score(values) for values in block]
    for position in np.flatnonzero(is_categorical(frame)):
        scores[position] = lookup.score(frame.iloc[:, position].array.codes)
    return scores


class _Lookup:
    """Predicts the class of each half of the rows from a table of the other half's values."""

    def __init__(self, y: np.ndarray) -> None:
        self.y = y
        self.classes = int(y.max()) + 1
        self.half = np.arange(len(y)) % 2
        self.weights = 1 / (self.classes * np.bincount(y)[y])

    def score(self, values: np.ndarray) -> float:
        """The better of two tables: exact values find codes, and ranges withstand noise.

        A gap is a value of its own, since being missing can give the label away too.
        """
        _, exact, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranges = ((np.cumsum(counts) - counts) // max(10, len(values) // 100))[exact]
        return max(self._score_cells(exact), self._score_cells(ranges))

    def _score_cells(self, cells: np.ndarray) -> float:
        width = int(cells.max()) + 1
        keys = (self.half * self.classes + self.y) * width + cells
        mass = np.bincount(keys, self.weights, 2 * self.classes * width)
        halves = mass.reshape(2, self.classes, width)
        places = np.arange(width)
        score = 0.0
        for learnt, asked in (halves, halves[::-1]):
            # A cell without rows answers as the nearest cell that has some.
            filled = np.flatnonzero(learnt.any(axis=0))
            nearest = np.searchsorted((filled[1:] + filled[:-1]) / 2, places)
            score += asked[learnt[:, filled].argmax(axis=0)[nearest], places].sum()
        return score
