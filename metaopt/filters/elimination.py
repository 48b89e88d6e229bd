"""Filters that refit LightGBM and drop columns by its gains: recursive elimination and Boruta."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import bdtr

from metaopt.filters.base import Filter, Ranking, place_scores
from metaopt.filters.booster import train_booster
from metaopt.filters.reducer import settings
from metaopt.filters.rows import TrainingRows

_FEWEST_SHADOWS = 5
_FEWEST_TREES_A_CLASS = 10


def elimination_order(gains: Callable[[np.ndarray], np.ndarray], columns: np.ndarray) -> np.ndarray:
    """`columns` from the last survivor to the first dropped, when each round drops a quarter.

    `gains` fits a model on some columns, given in ascending order, and returns the gain of each.
    A round drops at least one column, and of equal columns the later. Columns without any gain were
    not used, so the model is fitted again only once another has been dropped.
    """
    order = np.array(columns)
    left = len(order)
    while left > 1:
        kept = np.sort(order[:left])
        gain = gains(kept)
        ranks = np.argsort(-gain, stable=True)
        order[:left] = kept[ranks]
        while left > 1 and not gain[ranks[left:]].any():
            left -= max(1, left // 4)
    return order


@settings
class BoostedRFE(Filter):
    """Refits the default LightGBM detector and drops the weakest quarter of the columns by gain.

    A score is the place in the order of elimination.
    """

    trees: int = 100
    max_rows: int | None = 200_000

    def score_columns(self, table: TrainingRows) -> np.ndarray:
        sample = table.sample(self.max_rows, self._seed(), "Boosted elimination fits")
        X = sample.matrix()

        def gains(columns: np.ndarray) -> np.ndarray:
            coded = sample.categorical[columns]
            booster = train_booster(X[:, columns], sample.y, coded, rounds=self.trees)
            return booster.feature_importance("gain")

        return place_scores(elimination_order(gains, np.flatnonzero(sample.varies)), table.width)


@settings
class Boruta(Filter):
    """Keeps every column that a random forest finds more useful than shuffled copies of columns.

    In each round a column scores a hit if its gain exceeds that of the best shuffled copy, or
    shadow. A binomial test confirms it for many hits, or rejects it for few. Confirmed columns
    rank first and tentative ones next, by their mean share of the gain; rejected ones follow, from
    the last to go. A score is the place in that order.

    That ranking is ours, and so are three departures from [1]. Importance is the total gain in
    LightGBM's random-forest mode, not the Z score of the loss of accuracy. There are no start-up
    rounds against weaker shadows. The corrected `alpha` replaces a fixed confidence of 0.999.

    Parameters
    ----------
    alpha : float
        The level of each one-sided test, before Bonferroni's correction for the columns.
    rounds : int
        The most forests. A column that is undecided by then is tentative, and is not kept.
    trees : int
        Trees in a forest. Past two classes, each class has its share of them, and at least ten.

    Attributes
    ----------
    decisions_ : str array
        For each column, "confirmed", "tentative" or "rejected".

    References
    ----------
    .. [1] Kursa and Rudnicki, "Feature Selection with the Boruta Package", Journal of Statistical
       Software 36(11), 2010.
    """

    alpha: float = 0.01
    rounds: int = 50
    trees: int = 50
    max_rows: int | None = 10_000

    def rank(self, table: TrainingRows) -> Ranking:
        self._require("alpha", 0 < self.alpha < 0.5, "above 0 and below 0.5")
        sample = table.sample(self.max_rows, self._seed(), "Boruta's forests grow on")
        X, rng = sample.matrix(), np.random.default_rng(self._seed())
        level = self.alpha / max(1, sample.varies.sum())
        tentative, confirmed = sample.varies.copy(), np.zeros(table.width, bool)
        hits, played = np.zeros((2, table.width), int)
        shares = np.zeros(table.width)
        for n in range(1, self.rounds + 1):
            if not tentative.any():
                break
            left = np.flatnonzero(tentative | confirmed)
            gains, shadows = np.split(self._gains(X, sample, left, rng), [len(left)])
            hits[left] += gains > shadows.max()
            shares[left] += gains / (gains.sum() or 1)
            played[left] = n
            # With even odds, as many hits or more are as likely as that many misses or fewer.
            confirmed |= tentative & (bdtr(n - hits, n, 0.5) < level)
            tentative &= ~confirmed & (bdtr(hits, n, 0.5) >= level)

        self.decisions_ = np.select([confirmed, tentative], ["confirmed", "tentative"], "rejected")
        table.notes.append(
            f"Boruta confirmed {confirmed.sum():,} of {table.width:,} columns, and left "
            f"{tentative.sum():,} tentative after {played.max()} rounds."
        )
        order = np.lexsort((-shares, -played, ~tentative, ~confirmed))
        ranking = Ranking.by_score(place_scores(order, table.width), table)
        return replace(ranking, size=max(1, int(confirmed.sum())))

    def _gains(
        self, X: np.ndarray, sample: TrainingRows, columns: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """One forest's gains: those of `columns`, then those of their shadows."""
        copied = np.resize(columns, max(len(columns), _FEWEST_SHADOWS))
        both = np.hstack([X[:, columns], rng.permuted(X[:, copied], axis=0)])
        classes, trees = len(sample.class_sizes), self.trees
        if classes > 2:
            trees = max(math.ceil(trees / classes), min(trees, _FEWEST_TREES_A_CLASS))
        forest = train_booster(
            both,
            sample.y,
            sample.categorical[np.r_[columns, copied]],
            rounds=trees,
            boosting="rf",
            bagging_fraction=0.632 if sample.height > 2 else 1,
            bagging_freq=1,
            # A node chooses among the root of the number of columns. Drawing half for the whole
            # tree first halves the work, since LightGBM scans all of a tree's columns at each node.
            feature_fraction=0.5,
            feature_fraction_bynode=2 / math.sqrt(both.shape[1]),
            seed=int(rng.integers(2**31)),
        )
        return forest.feature_importance("gain")
