"""Source columns as the finite float32 numbers that models and kernels see.

A number that is missing, infinite or too large for float32 becomes the median of the other
training values of its column, or 0 if there are none. A category becomes its rank among the
names that occur in the training rows, or -1 if it is missing or does not occur there.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from metaopt.data.frames import (
    BLOCK_CELLS,
    ColumnMemory,
    as_frame,
    columns_at,
    is_categorical,
    number_blocks,
    retyped,
    typed_column,
)

__all__ = ["Encoder", "as_frame", "encode_column"]

# One-hot encoding gives a column to this many of the most frequent categories at most.
MAX_ONE_HOT = 256
LARGEST = np.finfo(np.float32).max


class Encoder(ColumnMemory, TransformerMixin, BaseEstimator):
    """Turns a table of source columns into a finite, C-contiguous float32 matrix.

    Parameters
    ----------
    one_hot : bool
        Give each category a 0/1 column instead of a code. Unseen and missing ones are all zeros.

    Attributes
    ----------
    categorical_ : bool array
        For each source column, whether it holds categories.
    sources_ : int array
        For each output column, the position of its source column. It never decreases.
    medians_ : float32 array
        For each numeric source column, the number that fills its gaps.
    levels_ : dict
        For the position of each categorical column, its names in the order of their codes.
    """

    def __init__(self, one_hot: bool = False) -> None:
        self.one_hot = one_hot

    def fit(self, X: Any, y: Any = None) -> Self:
        frame = self._learn_columns(X)
        self.medians_ = np.zeros(frame.shape[1], np.float32)
        for positions, block in number_blocks(frame):
            self.medians_[positions] = medians(usable(block, np.float32))
        self.levels_: dict[int, list[str]] = {}
        widths = np.ones(frame.shape[1], int)
        for position in np.flatnonzero(self.categorical_).tolist():
            ranked = levels_by_frequency(frame.iloc[:, position])
            if self.one_hot:
                ranked = ranked[:MAX_ONE_HOT]
                widths[position] = max(1, len(ranked))
            self.levels_[position] = sorted(ranked)
        self.sources_ = np.repeat(np.arange(frame.shape[1]), widths)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        frame = self._find_columns(X)
        matrix = np.zeros((len(frame), len(self.sources_)), np.float32)
        starts = np.searchsorted(self.sources_, np.arange(frame.shape[1]))
        numeric = np.flatnonzero(~self.categorical_)
        # By rows, since writing a tall C-ordered matrix column by column misses the cache.
        step = max(1024, BLOCK_CELLS // max(1, frame.shape[1]))
        for start in range(0, len(frame), step):
            part = columns_at(frame.iloc[start : start + step], numeric)
            with np.errstate(over="ignore"):
                block = part.to_numpy(np.float32)
            filled = np.where(np.isfinite(block), block, self.medians_[numeric])
            matrix[start : start + step, starts[numeric]] = filled
        for position, levels in self.levels_.items():
            codes = category_codes(frame.iloc[:, position], levels)
            if self.one_hot:
                rows = np.flatnonzero(codes >= 0)
                matrix[rows, starts[position] + codes[rows]] = 1
            else:
                matrix[:, position] = codes
        return matrix

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        names: list[str] = []
        for position, name in enumerate(self.columns_):
            levels = self.levels_.get(position) if self.one_hot else None
            names += [f"{name}={level}" for level in levels] if levels else [name]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def encode_column(train: Any, *others: Any) -> tuple[np.ndarray, ...]:
    """One column as `Encoder` would give it: its training values, then each of `others`.

    Takes Series or arrays, and learns from `train` alone.
    """
    columns = [typed_column(values) for values in (train, *others)]
    if isinstance(columns[0].dtype, pd.CategoricalDtype):
        levels = sorted(levels_by_frequency(columns[0]))
        return tuple(
            category_codes(retyped(column, True), levels).astype(np.float32) for column in columns
        )
    parts = [
        usable(
            (retyped(column, False) if column.dtype == "category" else column).to_numpy(),
            np.float32,
        )
        for column in columns
    ]
    gaps = [np.isnan(part) for part in parts]
    if any(gap.any() for gap in gaps):
        median = medians(parts[0][np.newaxis])[0]
        for part, gap in zip(parts, gaps, strict=True):
            part[gap] = median
    return tuple(parts)


def usable(values: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """A copy in floats, with NaN for what is infinite or too large for float32."""
    with np.errstate(over="ignore"):
        floats: np.ndarray = values.astype(dtype, order="C")
    floats[np.abs(floats) > LARGEST] = np.nan
    return floats


def gaps_of(values: np.ndarray) -> np.ndarray:
    """Which numbers are missing, infinite or too large for float32."""
    return ~(np.abs(values) <= LARGEST)


def gap_counts(frame: pd.DataFrame) -> np.ndarray:
    """The number of gaps in each column, missing categories included."""
    counts = np.zeros(frame.shape[1], int)
    for positions, block in number_blocks(frame):
        if block.dtype.kind == "f":
            counts[positions] = gaps_of(block).sum(axis=1)
    for position in np.flatnonzero(is_categorical(frame)):
        counts[position] = frame.iloc[:, position].isna().sum()
    return counts


def float_type(values: np.ndarray) -> np.dtype:
    """The smaller of float32 and float64 that holds numbers of this type."""
    return np.result_type(values.dtype, np.float32)


def means(block: np.ndarray) -> np.ndarray:
    """The mean of each column of a block (columns, rows), without NaN; 0 if all are NaN."""
    return np.nansum(block, axis=1) / np.maximum((~np.isnan(block)).sum(axis=1), 1)


def quantiles(block: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """Quantiles (shares, columns) of a block (columns, rows), without NaN; 0 if all are NaN."""
    if block.shape[1] == 0:
        return np.zeros((len(shares), len(block)))
    # One SIMD sort of the block is several times quicker than numpy.nanquantile.
    ordered = np.sort(block, axis=1)
    last = np.maximum(block.shape[1] - np.isnan(block).sum(axis=1) - 1, 0)
    places = np.outer(shares, last)
    columns = np.arange(len(block))
    low = ordered[columns, np.floor(places).astype(int)].astype(np.float64)
    high = ordered[columns, np.ceil(places).astype(int)].astype(np.float64)
    return np.nan_to_num(low + (high - low) * (places % 1))


def medians(block: np.ndarray) -> np.ndarray:
    """The median of each column of a block (columns, rows), without NaN; 0 if all are NaN."""
    return quantiles(block, (0.5,))[0]


def level_names(column: pd.Series) -> list[str]:
    """The categories as text, so that 6, 6.0 and "6" of different tables are one category."""
    return [
        str(int(level)) if isinstance(level, float | bool) and level % 1 == 0 else str(level)
        for level in column.cat.categories.tolist()
    ]


def levels_by_frequency(column: pd.Series) -> list[str]:
    """The categories that occur in a column, the most frequent first and ties by name."""
    names = level_names(column)
    codes = column.array.codes
    counts = np.bincount(codes[codes >= 0], minlength=len(names))
    ranked = sorted(zip((-counts).tolist(), names, strict=True))
    return list(dict.fromkeys(name for count, name in ranked if count))


def category_codes(column: pd.Series, levels: list[str]) -> np.ndarray:
    """Each cell's position in `levels`, or -1."""
    places = {level: code for code, level in enumerate(levels)}
    table = [places.get(name, -1) for name in level_names(column)]
    return np.array([*table, -1], np.int32)[column.array.codes]
