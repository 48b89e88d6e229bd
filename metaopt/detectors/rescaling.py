"""The Encoder's matrix, reshaped for models that add, multiply or measure distances."""

from typing import Self

import numpy as np

# A column is heavy-tailed when its largest value is this many times its typical one.
HEAVY_TAIL = 10
# Standardised values are clipped here, so that one wild cell cannot saturate a model.
CLIP = 10
# Only this many of a column's most frequent categories get an indicator.
MAX_INDICATORS = 64
# A category's class profile has at most this many numbers.
MAX_PROFILE = 3
# A profile is shrunk towards the class shares of the whole table by this many imagined rows.
PRIOR_ROWS = 10
_BLOCK_ROWS = 8192


class Rescaler:
    """Compresses heavy tails, standardises numbers and replaces category codes.

    Each column is treated alone, so the outputs of a column do not depend on the others.

    Parameters
    ----------
    categorical : bool array or None
        Which columns hold the codes of categories.
    compact : bool
        Describe a category by the classes of its training rows, in one number for two classes,
        instead of by indicators. A convolution or a recurrence pays for every position.
    numbers : bool
        Whether numbers are rescaled. If not, only the categories change.

    Attributes
    ----------
    sources_ : int array
        For each output column, the input column that it comes from.
    """

    numbers = True  # also for one that release 0.1.0 saved

    def __init__(
        self, categorical: np.ndarray | None = None, compact: bool = False, numbers: bool = True
    ) -> None:
        self.categorical = categorical
        self.compact = compact
        self.numbers = numbers

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Learn from a finite matrix and its class codes."""
        coded = np.full(X.shape[1], False if self.categorical is None else self.categorical)
        self.numeric_ = np.flatnonzero(~coded)
        scalings = np.array([_scaling(X[:, j]) for j in self.numeric_]).reshape(-1, 4)
        self.floor_, self.unit_, self.mean_, self.spread_ = scalings.T.copy()
        self.tables_: dict[int, np.ndarray] = {}
        widths = np.ones(X.shape[1], int)
        for j in np.flatnonzero(coded).tolist():
            # Row 0 of a table serves the code -1, a category that is missing or unseen.
            rows = X[:, j].astype(np.intp) + 1
            self.tables_[j] = _profiles(rows, y) if self.compact else _indicators(rows)
            widths[j] = self.tables_[j].shape[1]
        self.sources_ = np.repeat(np.arange(X.shape[1]), widths)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """A C-contiguous float32 matrix."""
        out = np.empty((len(X), len(self.sources_)), np.float32)
        starts = np.searchsorted(self.sources_, np.arange(X.shape[1]))
        for start in range(0, len(X), _BLOCK_ROWS):
            block, target = X[start : start + _BLOCK_ROWS], out[start : start + _BLOCK_ROWS]
            numbers = block[:, self.numeric_]
            target[:, starts[self.numeric_]] = self._rescaled(numbers) if self.numbers else numbers
            for j, table in self.tables_.items():
                rows = block[:, j].astype(np.intp) + 1
                rows[rows >= len(table)] = 0
                target[:, starts[j] : starts[j] + table.shape[1]] = table[rows]
        return out

    def _rescaled(self, numbers: np.ndarray) -> np.ndarray:
        numbers, heavy = numbers - self.floor_, self.unit_ > 0
        numbers[:, heavy] = np.arcsinh(numbers[:, heavy] / self.unit_[heavy])
        return np.clip((numbers - self.mean_) / self.spread_, -CLIP, CLIP)


def _scaling(column: np.ndarray) -> tuple[float, float, float, float]:
    """A column's floor, its unit for `arcsinh` (0 for none), and its mean and spread after that."""
    values = column.astype(np.float64)
    # Measured from near the lowest value, so that earlier centring or scaling changes nothing.
    floor = np.quantile(values, 0.01, method="lower")
    values -= floor
    sizes = np.abs(values[values != 0])
    if not len(sizes):
        return floor, 0, 0, np.inf
    small, typical, largest = np.quantile(sizes, [0.05, 0.5, 1], method="lower")
    unit = small if largest > HEAVY_TAIL * typical else 0
    if unit:
        values = np.arcsinh(values / unit)
    return floor, unit, values.mean(), values.std()


def _indicators(rows: np.ndarray) -> np.ndarray:
    counts = np.bincount(rows)
    counts[0] = 0
    frequent = np.argsort(-counts, kind="stable")[: min(MAX_INDICATORS, np.count_nonzero(counts))]
    table = np.zeros((len(counts), max(1, len(frequent))), np.float32)
    table[frequent, np.arange(len(frequent))] = 1
    return table


def _profiles(rows: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The leading principal coordinates of each category's class shares, standardised."""
    classes = int(y.max()) + 1
    counts = np.bincount(rows * classes + y, minlength=(rows.max() + 1) * classes)
    counts = counts.reshape(-1, classes)
    sizes, prior = counts.sum(axis=1, keepdims=True), counts.sum(axis=0) / len(y)
    # Square roots keep apart the categories that differ only in their share of a rare class.
    shares = np.sqrt((counts + PRIOR_ROWS * prior) / (sizes + PRIOR_ROWS))
    weights = sizes / len(y)
    shares -= (weights * shares).sum(axis=0)
    _, spreads, axes = np.linalg.svd(np.sqrt(weights) * shares, full_matrices=False)
    kept = min(MAX_PROFILE, classes - 1, np.count_nonzero(spreads > 1e-9))
    if not kept:
        return np.zeros((len(counts), 1), np.float32)
    return np.clip(shares @ axes[:kept].T / spreads[:kept], -CLIP, CLIP).astype(np.float32)
