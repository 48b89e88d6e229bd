"""What the two ways of growing a tree share: its inputs, its outputs and the Gini gain."""

from typing import NamedTuple

import numpy as np

from metaopt.kernels.compiling import step


class Growth(NamedTuple):
    """One tree being grown. Its features are numbered by their place in `columns`."""

    columns: np.ndarray  # (feature,): the table's column
    features: np.ndarray  # 0, 1, 2, … as far
    sample: int  # which training sample the tree has
    weight: np.ndarray  # (row,): how often the row is in the training sample
    train: np.ndarray  # (word,): the rows with a weight
    valid: np.ndarray  # (word,): the rows to predict
    confusion: np.ndarray  # (class, class), counted unless there are votes
    votes: np.ndarray  # (row, class) for a forest, and otherwise empty
    worth: np.ndarray  # (feature,): the impurity that its splits removed


@step
def gini_gain(left: np.ndarray, totals: np.ndarray) -> float:
    """The Gini impurity that a split removes from a node, times the node's size squared.

    It is NaN if a side is empty. Being one division of whole numbers, it keeps ties exact.
    """
    size = left_size = 0
    for c in range(len(totals)):
        size += totals[c]
        left_size += left[c]
    squares = 0.0
    for c in range(len(totals)):
        excess = float(left[c] * size - left_size * totals[c])
        squares += excess * excess
    return squares / float(left_size * (size - left_size))


@step
def census(totals: np.ndarray) -> tuple[int, int, int]:
    """A node's size, its number of classes, and the first of its largest classes."""
    size = present = majority = 0
    for c in range(len(totals)):
        size += totals[c]
        present += totals[c] > 0
        majority = c if totals[c] > totals[majority] else majority
    return size, present, majority


@step
def part_totals(totals: np.ndarray, level: int, left: np.ndarray) -> bool:
    """Move the class totals of a split's smaller side one level down. True if that is the left."""
    excess = 0
    for c in range(len(left)):
        excess += 2 * left[c] - totals[level, c]
    for c in range(len(left)):
        totals[level + 1, c] = left[c] if excess <= 0 else totals[level, c] - left[c]
        totals[level, c] -= totals[level + 1, c]
    return excess <= 0


@step
def vote(votes: np.ndarray, row: int, totals: np.ndarray, size: int) -> None:
    """Add a leaf's share of each class to a row's votes."""
    for c in range(len(totals)):
        votes[row, c] += totals[c] / size
