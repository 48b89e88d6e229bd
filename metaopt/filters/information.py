"""Rankers built on mutual information."""

from collections.abc import Iterator

import numpy as np
from scipy.special import digamma

from metaopt.filters.base import Filter
from metaopt.filters.reducer import settings
from metaopt.filters.rows import TrainingRows
from metaopt.kernels.information import count_nearer, discrete_information, information_with

# A column of numbers with at most this many distinct values is discrete.
BINS = 10


class InformationGain(Filter):
    """Ranks by the bits that a column, cut into ten quantile bins, tells about the class.

    A category with nearly as many values as there are rows scores high, whatever the class.
    """

    def score_columns(self, table: TrainingRows) -> np.ndarray:
        nats = [discrete_information(codes, table.y) for codes in _binned_columns(table)]
        return np.array(nats) / np.log(2)


@settings
class MutualInformation(Filter):
    """Ranks by mutual information with the class in nats, by Ross's neighbour estimator.

    It is scikit-learn's estimator, compiled. Categories and columns with at most ten values are
    counted instead, as scikit-learn counts its `discrete_features`.
    """

    neighbors: int = 3

    def score_columns(self, table: TrainingRows) -> np.ndarray:
        # The estimator needs a neighbour in the class, so it leaves out classes of one row.
        by_class = np.argsort(table.y, kind="stable")
        rows = by_class[table.class_sizes[table.y[by_class]] > 1]
        sizes = table.class_sizes[table.class_sizes > 1]
        jitter = np.random.default_rng(self._seed()).uniform(-1e-8, 1e-8, len(rows))
        psi = digamma(np.arange(table.height + 1))
        scores = np.zeros(table.width)
        columns = zip(table.encoded_columns(), table.categorical, strict=True)
        for j, (x, categorical) in enumerate(columns):
            if categorical or len(np.unique(x)) <= BINS:
                scores[j] = discrete_information(_binned(x, categorical), table.y)
            elif len(sizes) > 1:
                # The jitter parts equal values, but is too small to reorder distinct float32s.
                grouped = x[rows] + jitter * np.maximum(np.abs(x[rows]), 1e-46)
                scores[j] = self._estimate(grouped, sizes, psi)
        return scores

    def _estimate(self, grouped: np.ndarray, sizes: np.ndarray, psi: np.ndarray) -> float:
        """Ross (2014), equation 2, for values grouped by class; `psi` tabulates digamma."""
        everyone = np.sort(grouped)
        total = 0.0
        for members in np.split(grouped, np.cumsum(sizes)[:-1]):
            k = min(self.neighbors, len(members) - 1)
            nearer = count_nearer(np.sort(members), everyone, k)
            total += len(members) * (psi[k] - psi[len(members)]) - psi[nearer].sum()
        return max(0.0, psi[len(grouped)] + total / len(grouped))


@settings
class MRMR(Filter):
    """Minimum redundancy, maximum relevance: adds the column that tells most that is new.

    Each step takes the largest information about the class, less the mean information shared
    with the columns taken so far. A score counts the columns from this one to the end.
    """

    max_rows: int | None = 200_000
    max_columns: int | None = 1000

    def score_columns(self, table: TrainingRows) -> np.ndarray:
        sample = table.sample(self.max_rows, self._seed(), "mRMR counts")
        columns = shortlist(sample, self.max_columns, "mRMR orders")
        codes = np.array([_byte(column) for column in _binned_columns(sample.select(columns))])
        relevance = np.array([discrete_information(column, sample.y) for column in codes])
        redundancy = np.zeros(len(codes))
        left = codes.max(axis=1) > 0
        scores = np.zeros(table.width)
        for taken in range(left.sum()):
            best = np.where(left, relevance - redundancy / max(taken, 1), -np.inf).argmax()
            scores[columns[best]] = left.sum()
            left[best] = False
            redundancy += information_with(codes, best, left)
        return scores


def shortlist(table: TrainingRows, n: int | None, use: str) -> np.ndarray:
    """The `n` columns of highest information gain, in column order, for a costly method."""
    if n is None or n >= table.width:
        return np.arange(table.width)
    table.notes.append(f"{use} the {n:,} of {table.width:,} columns of highest information gain.")
    return np.sort(InformationGain().rank(table).order[:n])


def _binned_columns(table: TrainingRows) -> Iterator[np.ndarray]:
    return map(_binned, table.columns(), table.categorical)


def _binned(x: np.ndarray, categorical: bool) -> np.ndarray:
    """Codes from 0: one for each category or discrete value, or else for each quantile bin."""
    if categorical:
        return (x - x.min()).astype(np.intp)
    ordered = np.sort(x)
    tops = ordered[:-1][ordered[:-1] < ordered[1:]]
    if len(tops) >= BINS:
        tops = ordered[np.arange(1, BINS) * (len(x) - 1) // BINS]
        # A value that fills several bins gets one to itself, or it would swallow those below.
        crowded = tops[1:][tops[1:] == tops[:-1]]
        tops = np.union1d(tops, np.nextafter(crowded, -np.inf))
    return np.searchsorted(tops, x)


def _byte(codes: np.ndarray) -> np.ndarray:
    """Codes by falling frequency, the rarest merged, which bounds the table of two columns."""
    places = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(places, 255).astype(np.uint8)[codes]
