"""What a wrapper model is given, what it must answer, and the built-in ones by name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from metaopt.core.parallel.workers import Workers
from metaopt.core.registry import Registry
from metaopt.problems.metrics import Scorer

_BLOCK_CELLS = 2**17

MODELS = Registry(
    "model",
    {
        "tree": "metaopt.problems.models.trees:Tree",
        "forest": "metaopt.problems.models.trees:Forest",
        "knn": "metaopt.problems.models.neighbours:Neighbours",
        "naive-bayes": "metaopt.problems.models.naive_bayes:NaiveBayes",
        "linear": "metaopt.problems.models.ridge:Ridge",
    },
)


@dataclass(frozen=True)
class Request:
    """What a problem asks of its model, beyond a fit on class codes and a confusion matrix.

    Attributes
    ----------
    labels : list
        The user's label for each class code.
    names : list of str
        The table's columns.
    scorer : callable, optional
    targets : array
        For each class code, the label that a scorer and the model that it scores are given.
    fit_params : dict
    frames : bool
        Whether the model gets the table's columns as they are, to prepare them itself.
    """

    labels: list[Any]
    names: list[str]
    scorer: Scorer | None
    targets: np.ndarray
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    frames: bool = False

    @property
    def needs_refits(self) -> bool:
        """Whether it is more than a compiled model can serve."""
        return bool(self.scorer or self.fit_params)


@dataclass(frozen=True)
class Fold:
    """One split into training and validation rows, encoded a few columns at a time.

    Attributes
    ----------
    columns : callable
        Gives the training and the validation values `(column, row)` of the columns at an array
        of positions, as finite float32. Each call encodes anew, so that a big table is never
        copied whole.
    categorical : bool array
        Which columns hold the codes of categories rather than magnitudes.
    y_train, y_valid : int array
        Labels from 0 to `classes - 1`. Either side may lack a class.
    seed : int
        For a model that draws.
    memory : int
        The most bytes that the model may spend on remembering work between calls.
    rows : int array, optional
        Given where every fold divides the same set of rows: the position in that set of each
        training row, then of each validation row.
    steady : bool array, optional
        With `rows`, the columns that every fold encodes alike.
    """

    columns: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    categorical: np.ndarray
    y_train: np.ndarray
    y_valid: np.ndarray
    classes: int
    seed: int = 0
    memory: int = 256 * 2**20
    rows: np.ndarray | None = None
    steady: np.ndarray | None = None

    @classmethod
    def from_arrays(
        cls,
        X_train: np.ndarray,
        y_train: np.ndarray,
        X_valid: np.ndarray,
        y_valid: np.ndarray,
        categorical: Sequence[bool] | np.ndarray | None = None,
    ) -> "Fold":
        """A fold of matrices that are already encoded."""
        return cls(
            columns=lambda at: (
                np.ascontiguousarray(X_train.T[at], np.float32),
                np.ascontiguousarray(X_valid.T[at], np.float32),
            ),
            categorical=np.full(X_train.shape[1], False if categorical is None else categorical),
            y_train=y_train,
            y_valid=y_valid,
            classes=int(max(y_train.max(), y_valid.max())) + 1,
        )

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.categorical)

    def column(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """The training and the validation values of one column."""
        train, valid = self.columns(np.array([j]))
        return train[0], valid[0]

    def blocks(self, positions: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Some columns, as many at a time as a cache holds, with their part of `positions`."""
        step = max(1, _BLOCK_CELLS // (len(self.y_train) + len(self.y_valid)))
        for start in range(0, len(positions), step):
            part = slice(start, start + step)
            yield part, *self.columns(positions[part])


class FoldModel(ABC):
    """A classifier that is built once from a `Fold`, and then scores any subset of its columns.

    An answer must not depend on the order of the rows, on the other masks of the call or on
    earlier calls.
    """

    #: The most masks worth passing in one call; threads share a batch out in pieces of this size.
    piece = 1
    #: The fewest masks that are worth handing to another thread.
    least_piece = 1
    #: A model that caches work gets one thread at a time; any other may be called by several.
    remembers = False

    @classmethod
    def for_folds(
        cls, folds: Sequence[Fold], workers: Workers, **settings: Any
    ) -> "list[FoldModel]":
        """One model for each fold. A class overrides this to share data between them."""
        build: Callable[..., FoldModel] = cls
        return workers.map(lambda fold: build(fold, **settings), folds)

    @abstractmethod
    def confusions(self, masks: np.ndarray) -> np.ndarray:
        """Validation counts, int64 `(n, true class, predicted class)`, for `n` non-empty masks."""

    def assess(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The confusions and, if the model can tell, each column's importance, `(n, width)`."""
        return self.confusions(masks), None

    def measure(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray | None, Any]:
        """`assess`, and each mask's value of the request's scorer, or NaN without one."""
        return *self.assess(masks), np.nan

    def fresh(self, memory: int) -> "FoldModel":
        """A copy that shares the prepared rows, remembers nothing yet and may use `memory`."""
        return self
