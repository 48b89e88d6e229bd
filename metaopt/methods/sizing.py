"""A filter as a method: it ranks once, and the wrapper fitness decides how many to keep."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import chi2
from sklearn.utils import InputTags, get_tags

from metaopt.core import InputError, Result, Run, Solver, Steps, minimize
from metaopt.core.parallel.threads import turn_to_fit
from metaopt.data import Preparation
from metaopt.data.cells import tolerating_overflow
from metaopt.data.frames import column_values
from metaopt.filters.base import Filter
from metaopt.filters.rows import TrainingRows
from metaopt.methods.base import (
    CONSTRAINTS,
    Method,
    RunRecord,
    Task,
    record_of_mask,
    record_of_search,
)
from metaopt.operators import prefix_points

# Up to this many prefixes are all tried. A longer ranking is sampled, then refined.
MOST_PREFIXES = 100


@dataclass(frozen=True)
class SizedFilter(Method):
    """The best prefix of a filter's ranking, or its top `k` if the filter has one.

    Parameters
    ----------
    size : "best" or "own"
        "own" keeps what the filter's published rule selects.
    patience : int, optional
        Stop after this many features in a row fail to improve the fitness.
    """

    seeded: ClassVar[bool] = False
    reads = CONSTRAINTS | {"rank_prepared"}

    filter: Any
    size: Literal["best", "own"] = "best"
    patience: int | None = None

    def __post_init__(self) -> None:
        if self.size not in ("best", "own"):
            raise InputError(f'A filter\'s size is "best" or "own", not {self.size!r}; or give k.')
        if self.patience is not None and not (isinstance(self.patience, int) and self.patience > 0):
            raise InputError(f"patience must be a whole number from 1, not {self.patience!r}.")

    def run(self, task: Task) -> RunRecord:
        order, fitted = rank_bits(task, self.filter)
        if self.size == "own" or getattr(self.filter, "k", None) or not hasattr(fitted, "order_"):
            chosen = to_bits(task, np.flatnonzero(fitted.get_support()))
            point = prefix_points(order, [np.isin(order, chosen).sum()], task.problem.space.dim)
            record = record_of_mask(task, point)
        else:
            record = record_of_search(task.problem, self._best_prefix(task, order), curve=False)
            record.stopped_by = "finished"
        record.notes += getattr(fitted, "notes_", [])
        return record

    def _best_prefix(self, task: Task, order: np.ndarray) -> Result:
        problem = task.problem.fresh()
        problem.starts = ()  # a starting mask is no prefix of this filter
        solver = Prefixes(tuple(order.tolist()), self.patience)
        return minimize(problem, solver, budget=task.budget or 10**9, jobs=task.workers)


@dataclass(frozen=True)
class Prefixes(Solver):
    """Tries the first 1, 2, 3, … bits of an order."""

    order: tuple[int, ...]
    patience: int | None = None

    def search(self, run: Run) -> Steps:
        order, dim = np.array(self.order, dtype=int), run.space.dim
        assert run.space.mask and run.budget
        longest = max(min(len(order), run.space.mask.limits[1]), 1)
        if self.patience:
            best, failures = np.inf, 0
            for size in range(1, longest + 1):
                (fitness,) = yield prefix_points(order, [size], dim)
                best, failures = (fitness, 0) if fitness < best else (best, failures + 1)
                if failures == self.patience:
                    break
            return
        count = min(MOST_PREFIXES, run.budget)
        if longest <= count:
            yield prefix_points(order, np.arange(1, longest + 1), dim)
            return
        sizes = np.unique(np.geomspace(1, longest, count).round().astype(int))
        at = int((yield prefix_points(order, sizes, dim)).argmin())
        near = np.linspace(sizes[max(at - 1, 0)], sizes[min(at + 1, len(sizes) - 1)], 20)
        yield prefix_points(order, np.setdiff1d(near.astype(int), sizes), dim)


def rank_bits(task: Task, selector: Any) -> tuple[np.ndarray, Any]:
    """Fit a copy of a filter on the columns not banned: their bits, best first, and the copy."""
    fitted = clone(selector)
    settings = fitted.get_params()
    seeds = [key for key in settings if key.rpartition("__")[2] == "random_state"]
    fitted.set_params(**{key: task.seed for key in seeds if settings[key] is None})
    X, y = task.allowed_columns, task.problem.y
    if task.rank_prepared:
        X, y = Preparation(task.problem.preprocess, task.problem.seed).fit_resample(X, y)
    if not (isinstance(fitted, Filter) or _input_tags(fitted).string):
        X = _as_numbers(X, y, not_negative=any(map(_refuses_negatives, settings.values())))
    with tolerating_overflow(), turn_to_fit(fitted):
        fitted.fit(X, y)
    return to_bits(task, _best_first(fitted)), fitted


def _as_numbers(X: pd.DataFrame, y: np.ndarray, not_negative: bool) -> pd.DataFrame:
    """The columns for a selector from elsewhere: codes for categories, medians for missing values.

    Numbers keep their unit, which a variance or a coefficient depends on.
    """
    filled = TrainingRows(X, y).columns()
    columns = [
        given if given.dtype != "category" and np.isfinite(given).all() else column
        for given, column in zip(column_values(X), filled, strict=True)
    ]
    if not_negative:
        columns = [column - min(float(column.min()), 0.0) for column in columns]
    return pd.DataFrame(dict(zip(X.columns, columns, strict=True)))


def _input_tags(part: Any) -> InputTags:
    return get_tags(part).input_tags if isinstance(part, BaseEstimator) else InputTags()


def _refuses_negatives(part: Any) -> bool:
    return part is chi2 or _input_tags(part).positive_only


def _best_first(fitted: Any) -> np.ndarray:
    """A filter's order; or another selector's columns, by its scores if it has them."""
    if hasattr(fitted, "order_"):
        return fitted.order_
    kept = np.flatnonzero(fitted.get_support())
    if np.shape(getattr(fitted, "scores_", ())) != np.shape(fitted.get_support()):
        return kept
    return kept[np.argsort(-fitted.scores_[kept], stable=True)]


def to_bits(task: Task, columns: np.ndarray) -> np.ndarray:
    """The bits of these positions among the allowed columns. A group stands at its first."""
    return pd.unique(task.problem.bit_of_column[task.allowed][columns])
