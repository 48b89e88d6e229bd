"""The decision tree and the bagged forest as wrapper models."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from metaopt.core import Workers, checked_count
from metaopt.data.splitting.repeats import row_hashes
from metaopt.kernels.tree import binning
from metaopt.kernels.tree.growing import Samples, Workspace, new_workspace, score_masks
from metaopt.kernels.tree.row_order import cluster
from metaopt.kernels.vectors import LANES
from metaopt.problems.models.base import Fold, FoldModel

# Up to this many training rows, comparing rows in pairs is quicker than histograms.
SMALL_NODE = 256
_ROWS_PER_BIN = 128


class Placed(NamedTuple):
    """Where a fold's rows and columns lie in a table."""

    table: binning.BinnedTable
    train: np.ndarray
    valid: np.ndarray
    columns: np.ndarray


class Tree(FoldModel):
    """A fully grown Gini tree, with thresholds midway between neighbouring values."""

    remembers = True

    def __init__(self, fold: Fold, _placed: Placed | None = None) -> None:
        self._plant(fold, _placed or place([fold], Workers())[0])

    @classmethod
    def for_folds(cls, folds: Sequence[Fold], workers: Workers, **settings: Any) -> list[FoldModel]:
        if folds[0].rows is None:
            return super().for_folds(folds, workers, **settings)
        pairs = zip(folds, place(folds, workers), strict=True)
        return workers.map(lambda pair: cls(pair[0], _placed=pair[1], **settings), pairs)

    def confusions(self, masks: np.ndarray) -> np.ndarray:
        return self.assess(masks)[0]

    def assess(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The confusions, and each column's share of the impurity that the splits removed."""
        classes = self.samples.totals.shape[1]
        confusions = np.zeros((len(masks), classes**2), np.int64)
        worth = np.zeros(masks.shape, np.int64)
        masks = np.array(masks, bool, order="C")
        score_masks(self.table, self.samples, self._workspace, masks, confusions, worth)
        shares = worth / np.maximum(worth.sum(axis=1, keepdims=True), 1)
        return confusions.reshape(-1, classes, classes), shares

    def fresh(self, memory: int) -> Self:
        other = copy.copy(self)
        other.memory = memory
        vars(other).pop("_workspace", None)
        return other

    @cached_property
    def _workspace(self) -> Workspace:
        return new_workspace(self.table, self.samples, SMALL_NODE, self.memory)

    def _draw(self, fold: Fold, placed: Placed) -> list[np.ndarray]:
        """For each tree, how often each training row is in its sample."""
        return [np.ones(len(placed.train), np.uint8)]

    def _plant(self, fold: Fold, placed: Placed) -> None:
        table, draws = placed.table, self._draw(fold, placed)
        weight = np.zeros((len(draws), len(table.keys)), np.uint8)
        for row, drawn in zip(weight, draws, strict=True):
            row[placed.train] = drawn
        self.table, self.memory = table, fold.memory
        self.samples = Samples(
            classes=(0, 1) if fold.classes == 2 else np.arange(fold.classes),
            weight=weight,
            train=np.array([binning.as_words(placed.train[w > 0], table) for w in draws]),
            totals=np.array([np.bincount(fold.y_train, w, fold.classes) for w in draws], np.int64),
            repeats=bool(weight.max() > 1),
            valid=binning.as_words(placed.valid, table),
            columns=placed.columns,
        )
        # Calls that are long enough to hide Python's part, and short enough to share out.
        self.piece = int(np.clip(4e7 // (weight.size * fold.width), 1, 32))
        self.fresh(0).assess(np.empty((0, fold.width), bool))  # compiles before any search is timed


class Forest(Tree):
    """Such trees on bootstrap samples, each seeing every chosen column. They average their leaves'
    class shares, as in scikit-learn's `RandomForestClassifier(max_features=None)`."""

    def __init__(self, fold: Fold, n_estimators: int = 30, _placed: Placed | None = None) -> None:
        self.n_estimators = checked_count("n_estimators", n_estimators, 1)
        super().__init__(fold, _placed)

    def _draw(self, fold: Fold, placed: Placed) -> list[np.ndarray]:
        # Rows are drawn by their rank in an order of content, so the given order cannot matter.
        content = row_hashes(pd.DataFrame(placed.table.keys, copy=False))[placed.train]
        order, n = np.lexsort((content, fold.y_train)), len(content)
        rng = np.random.default_rng(fold.seed)
        return [
            np.bincount(order[rng.integers(n, size=n)], minlength=n).astype(np.uint8)
            for _ in range(self.n_estimators)
        ]


def place(folds: Sequence[Fold], workers: Workers) -> list[Placed]:
    """One table for folds of the same rows. A column that they encode alike is stored once."""
    first = folds[0]
    rows = [np.arange(len(f.y_train) + len(f.y_valid)) if f.rows is None else f.rows for f in folds]
    copies = np.where(np.full(first.width, first.steady, bool), 1, len(folds))
    stored = [(j, f) for j, count in enumerate(copies.tolist()) for f in range(count)]
    labels = np.empty(len(rows[0]), np.intp)
    labels[rows[0]] = np.concatenate([first.y_train, first.y_valid])
    table, places = binning.empty_table(labels, len(stored))
    sides = [np.split(places[r], [len(f.y_train)]) for f, r in zip(folds, rows, strict=True)]
    bins = int(np.clip(len(labels) // _ROWS_PER_BIN, 4 * LANES, binning.MOST_BINS))

    def fill(start: int) -> None:
        part = stored[start : start + LANES]
        values = np.zeros((len(part), len(table.keys)), np.float32)
        for target, (j, f) in zip(values, part, strict=True):
            target[sides[f][0]], target[sides[f][1]] = folds[f].column(j)
        binning.fill_columns(table, start, values, bins)

    workers.map(fill, range(0, len(stored), LANES))
    starts, moved = np.cumsum(copies) - copies, cluster(table)
    return [
        Placed(table, moved[train], moved[valid], (starts + f % copies).astype(np.uint32))
        for f, (train, valid) in enumerate(sides)
    ]
