"""Samplers for tables with categories and missing values. They fit imbalanced-learn pipelines."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.neighbors import NearestNeighbors

from metaopt.core.errors import InputError
from metaopt.data.cells import float_type, is_missing
from metaopt.data.frames import like, number_blocks, typed_frame, with_numbers
from metaopt.data.preprocessing.encoding import Encoder
from metaopt.data.splitting.sampling import apportion, sample_rows
from metaopt.data.splitting.stratification import generator
from metaopt.data.targets import label_codes, require_classes

# The search for neighbours is quadratic, so it looks at a sample of more rows than this.
MAX_SEARCHED = 100_000


class _Balancer(OneToOneFeatureMixin, BaseEstimator):
    """Adds rows after the given ones until every class is as large as the largest."""

    def __init__(self, random_state: int | None = 0) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: Any, y: Any, **params: Any) -> tuple[Any, Any]:
        frame = typed_frame(X)
        labels, classes = label_codes(y, len(frame))
        require_classes(labels, classes, "The data")
        counts = np.bincount(labels)
        lacking = counts.max() - counts
        self.n_features_in_ = frame.shape[1]
        self.sampling_strategy_ = {classes[c]: int(lacking[c]) for c in np.flatnonzero(lacking)}
        self.notes_ = [
            f"{type(self).__name__} added {lacking.sum():,} rows to {len(frame):,} training rows."
        ]
        frame, rows = self._fit_resample(frame, labels)
        more = y.take(rows).reset_index(drop=True) if isinstance(y, pd.Series) else np.take(y, rows)
        return like(X, frame), more

    def _fit_resample(self, frame: pd.DataFrame, y: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        """The grown table, and for each of its rows the given row whose label it has."""
        raise NotImplementedError

    def _copies(self, frame: pd.DataFrame, added: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        """The table followed by copies of the rows `added`, and where each row came from."""
        rows = np.concatenate([np.arange(len(frame)), added])
        return frame.take(rows).reset_index(drop=True), rows


class RandomOversampler(_Balancer):
    """Repeats random rows of the smaller classes until the classes are equal."""

    def _fit_resample(self, frame: pd.DataFrame, y: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        rng, counts = generator(self.random_state), np.bincount(y)
        added = [rng.choice(np.flatnonzero(y == c), n) for c, n in enumerate(counts.max() - counts)]
        return self._copies(frame, np.concatenate(added))


class ADASYN(_Balancer):
    """Makes rows between neighbours of a smaller class, most where other classes surround it.

    Row i of a class that lacks G rows gives G·d_i/Σd of them, rounded so that they add up to G,
    where d_i is the share of other classes among its neighbours; equal shares if Σd is 0. A new
    row is x_i + λ(x_z - x_i), for one λ ~ U(0, 1) and a neighbour z of the same class. Categories
    and missing values are never interpolated: they come from the nearer of the two rows. A small
    class uses the neighbours that it has, and a single row is repeated.

    Distances are Euclidean, with categories one-hot, so scale the numbers first.

    References
    ----------
    .. [1] He, Bai, Garcia and Li, "ADASYN: Adaptive Synthetic Sampling Approach for Imbalanced
       Learning", IJCNN 2008.
    """

    def __init__(self, n_neighbors: int = 5, random_state: int | None = 0) -> None:
        self.n_neighbors = n_neighbors
        self.random_state = random_state

    def _fit_resample(self, frame: pd.DataFrame, y: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        if self.n_neighbors < 1:
            raise InputError(f"ADASYN needs n_neighbors of 1 or more, not {self.n_neighbors}.")
        rng = generator(self.random_state)
        parents, partners = self._pairs(frame, y, rng)
        steps = rng.random(len(parents))
        nearer = np.choose(steps < 0.5, [partners, parents])
        grown, rows = self._copies(frame, nearer)
        blocks = (
            (positions, _interpolated(block, parents, partners, steps))
            for positions, block in number_blocks(grown)
        )
        return with_numbers(grown, blocks), rows

    def _pairs(self, frame: pd.DataFrame, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The two rows that each new row lies between, as an array (2, new rows)."""
        searched = sample_rows(y, MAX_SEARCHED, self.random_state)
        if len(searched) < len(y):
            self.notes_.append(f"ADASYN sought neighbours in samples of {MAX_SEARCHED:,} rows.")
        encoder = Encoder(one_hot=True).fit(frame)
        # Squares of traffic counters overflow float32.
        everyone = encoder.transform(frame.take(searched)).astype(np.float64)
        counts = np.bincount(y)
        pairs = [np.empty((2, 0), np.intp)]
        for label in np.flatnonzero(counts < counts.max()):
            members = np.sort(rng.permutation(np.flatnonzero(y == label))[:MAX_SEARCHED])
            points = encoder.transform(frame.take(members)).astype(np.float64)
            around = self._neighbours(points, members, everyone, searched)
            shares = apportion(counts.max() - counts[label], (y[around] != label).mean(axis=1))
            parents = np.repeat(np.arange(len(members)), shares)
            kin = self._neighbours(points, members, points, members)
            partners = kin[parents, rng.integers(kin.shape[1], size=len(parents))]
            pairs.append(np.stack([members[parents], partners]))
        return np.hstack(pairs)

    def _neighbours(
        self, points: np.ndarray, rows: np.ndarray, pool: np.ndarray, pool_rows: np.ndarray
    ) -> np.ndarray:
        """For each of `rows`, the nearest other rows of the pool, or itself if it is alone."""
        k = min(self.n_neighbors + 1, len(pool))
        found = pool_rows[NearestNeighbors().fit(pool).kneighbors(points, k, return_distance=False)]
        itself_last = np.argsort(found == rows[:, np.newaxis], axis=1, kind="stable")
        return np.take_along_axis(found, itself_last, axis=1)[:, : max(1, k - 1)]


def _interpolated(
    block: np.ndarray, parents: np.ndarray, partners: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """A block whose last rows, so far copies, lie between their parents where both have values."""
    values = block.astype(float_type(block))
    start, end = (values[:, rows].astype(np.float64) for rows in (parents, partners))
    known = ~(is_missing(start) | is_missing(end))
    with np.errstate(invalid="ignore", over="ignore"):
        between = start + steps * (end - start)
    np.copyto(values[:, values.shape[1] - len(steps) :], between, "same_kind", where=known)
    return values
