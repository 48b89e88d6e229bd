"""The scikit-learn selector that every ranker, filter and fusion is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from metaopt.data.frames import to_pandas
from metaopt.filters.reducer import Reducer, settings
from metaopt.filters.rows import TrainingRows

TOP = 10


@dataclass(frozen=True)
class Ranking:
    """A filter's opinion of a table's columns.

    Attributes
    ----------
    scores : float array
        One for each column; higher is better.
    order : int array
        Columns, best first, without those that the method never selects.
    size : int
        How many of `order` the method keeps by its own rule.
    """

    scores: np.ndarray
    order: np.ndarray
    size: int

    @classmethod
    def by_score(cls, scores: np.ndarray, table: TrainingRows) -> "Ranking":
        """Ties go to the earlier column and constant columns come last. The top ten are kept."""
        scores = np.where(table.varies, scores, 0.0)
        order = np.lexsort((-scores, ~table.varies))
        return cls(scores, order, int(np.clip(table.varies.sum(), 1, TOP)))

    def among(self, columns: np.ndarray, width: int) -> "Ranking":
        """This ranking of some `columns`, as one of the whole table that leaves the rest out."""
        scores = np.zeros(width)
        scores[columns] = self.scores
        return Ranking(scores, columns[self.order], self.size)


@settings
class Filter(SelectorMixin, Reducer):
    """Ranks columns without a search, and keeps the best.

    A new ranker overrides `score_columns`; a method with a rule of its own overrides `rank`.

    Parameters
    ----------
    k : int, optional
        How many columns to keep. By default the method's own rule decides, or else the top ten.
    random_state : int, optional
        Seeds whatever the method draws. By default a study's seed, and otherwise 0.

    Attributes
    ----------
    scores_ : float array
        One for each column; higher is better.
    order_ : int array
        Column positions, best first, without those that the method never selects.
    notes_ : tuple of str
        What a report should say, such as the size of a sample.
    """

    def score_columns(self, table: TrainingRows) -> np.ndarray:
        """A score for each column; higher is better."""
        raise NotImplementedError

    def rank(self, table: TrainingRows) -> Ranking:
        return Ranking.by_score(self.score_columns(table), table)

    def _fit(self, table: TrainingRows) -> None:
        ranking = self.rank(table)
        self.scores_, self.order_ = ranking.scores, ranking.order
        kept = ranking.order[: self.k or ranking.size]
        if self.k and len(kept) < self.k:
            table.notes.append(f"k is {self.k}, but there are only {len(kept)} columns to keep.")
        self.support_ = np.isin(np.arange(table.width), kept)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def transform(self, X: Any) -> Any:
        """The kept columns. A frame with text or categories stays a frame, and so keeps them."""
        X, support = to_pandas(X), self.get_support()
        if isinstance(X, pd.DataFrame) and any(dtype.kind not in "biuf" for dtype in X.dtypes):
            self._check_columns(X, reset=False)
            return X.loc[:, support]
        return super().transform(X)


def place_scores(order: np.ndarray, width: int) -> np.ndarray:
    """Each column's place in `order`, counted from the end; 0 for those that it lacks."""
    scores = np.zeros(width)
    scores[order] = np.arange(len(order), 0, -1)
    return scores
