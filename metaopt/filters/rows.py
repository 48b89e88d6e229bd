"""The training rows as filters and extractors see them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError
from metaopt.data.cells import medians, usable
from metaopt.data.frames import (
    Values,
    column_values,
    columns_at,
    is_categorical,
    number_blocks,
    typed_frame,
)
from metaopt.data.preprocessing.columns import crowded, encode_column
from metaopt.data.preprocessing.encoding import Encoder
from metaopt.data.splitting.sampling import sample_rows
from metaopt.data.targets import class_labels, label_codes


@dataclass(frozen=True)
class TrainingRows:
    """Source columns and their classes. Columns are encoded on demand, to spare memory.

    Attributes
    ----------
    frame : DataFrame
    y : int array
        Class codes from 0, with none unused.
    notes : list of str
        Sentences for the report. The tables that derive from this one share the list.
    """

    frame: pd.DataFrame
    y: np.ndarray
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, X: Any, y: Any) -> "TrainingRows":
        """Check what was given to `fit`. Without labels, all rows are of one class."""
        frame = typed_frame(X)
        if frame.empty:
            lacking = "feature" if len(frame) else "sample"
            raise InputError(
                f"X has 0 {lacking}(s) (shape={frame.shape}) while a minimum of 1 is required."
            )
        labels = np.zeros(len(frame), np.intp) if y is None else np.asarray(class_labels(y))
        return cls(frame, label_codes(labels, len(frame))[0])

    @property
    def height(self) -> int:
        return self.frame.shape[0]

    @property
    def width(self) -> int:
        return self.frame.shape[1]

    @cached_property
    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.y)

    @cached_property
    def categorical(self) -> np.ndarray:
        return is_categorical(self.frame)

    @cached_property
    def _values(self) -> list[Values]:
        return column_values(self.frame)

    @cached_property
    def _crowded(self) -> np.ndarray:
        found = np.zeros(self.width, bool)
        for positions, block in number_blocks(self.frame):
            found[positions] = crowded(block)
        return found

    @cached_property
    def varies(self) -> np.ndarray:
        """For each column, whether it has more than one value."""
        return np.array([x.min() < x.max() for x in self.encoded_columns()])

    def columns(self) -> Iterator[np.ndarray]:
        """Each column in turn, as finite float64 numbers in the column's own unit."""
        for column, exact in zip(self._values, self._crowded, strict=True):
            if exact:
                values = usable(column)
                yield np.nan_to_num(values, nan=medians(values[np.newaxis])[0])
            else:
                yield encode_column(column, spreads=False)[0].astype(np.float64)

    def encoded_columns(self) -> Iterator[np.ndarray]:
        """The columns of `matrix` in turn, in float64: distinct values differ in float32 too."""
        for column, exact in zip(self._values, self._crowded, strict=True):
            yield encode_column(column, spreads=exact)[0].astype(np.float64)

    def matrix(self) -> np.ndarray:
        """All columns at once, as finite float32 numbers of shape (rows, columns)."""
        return Encoder().set_output(transform="default").fit_transform(self.frame)

    def select(self, columns: np.ndarray) -> "TrainingRows":
        return replace(self, frame=columns_at(self.frame, columns))

    def sample_rows(self, n: int | None, seed: int, use: str) -> np.ndarray:
        """A stratified sample of `n` rows if there are more, noted as "`use` a sample of …"."""
        if n is None or n >= self.height:
            return np.arange(self.height)
        rows = sample_rows(self.y, max(n, len(self.class_sizes)), seed)
        self.notes.append(
            f"{use} a stratified sample of {len(rows):,} of the {self.height:,} rows."
        )
        return rows

    def sample(self, n: int | None, seed: int, use: str) -> "TrainingRows":
        """The table of `sample_rows`."""
        rows = self.sample_rows(n, seed, use)
        if len(rows) == self.height:
            return self
        return replace(self, frame=self.frame.iloc[rows], y=self.y[rows])

    def split(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Training rows and a stratified fifth to validate on. Every class is in the first.

        Where no class has a row to spare, both are the whole table.
        """
        rng = np.random.default_rng(seed)
        held = np.zeros(self.height, bool)
        for label, size in enumerate(self.class_sizes):
            spare = min(size - 1, max(1, round(size / 5)))
            held[rng.choice(np.flatnonzero(self.y == label), spare, replace=False)] = True
        return np.flatnonzero(~held), np.flatnonzero(held if held.any() else ~held)


def min_max(x: np.ndarray) -> np.ndarray:
    """A column scaled to [0, 1]; a constant one becomes 0."""
    low, high = x.min(), x.max()
    return (x - low) / ((high - low) or 1.0)


def mean_ranks(x: np.ndarray) -> np.ndarray:
    """Ranks from 1, rising with `x`; ties share their mean."""
    _, places, counts = np.unique(x, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[places]
