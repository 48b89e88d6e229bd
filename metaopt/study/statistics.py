"""Tests that say whether methods differ. Lower values are better unless stated."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from metaopt.core.errors import unknown

ALPHA = 0.05
# Float noise would split ties and turn equal runs into wins.
SIGNIFICANT_DIGITS = 11
# Up to here SciPy tries every pattern of signs when there are ties, but one pattern at a time.
MOST_ENUMERATED_PAIRS = 13

BETTER, WORSE, NO_DIFFERENCE = "better", "worse", "no clear difference"
ALL_TIES, TOO_FEW = "all ties", "too few runs"


def differences(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """`first - second` without float noise."""
    a, b = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    size = np.maximum(np.maximum(np.abs(a), np.abs(b)), 1e-290)
    unit = 10.0 ** (np.ceil(np.log10(size)) - SIGNIFICANT_DIGITS)
    return np.array(
        [float(f"{gap:.{SIGNIFICANT_DIGITS}g}") for gap in np.rint((a - b) / unit) * unit]
    )


def wilcoxon(gaps: ArrayLike) -> float:
    """Two-sided p of the signed-rank test on paired differences. Zeros are dropped."""
    gaps = np.asarray(gaps, dtype=float)
    signed = _signed_ranks(gaps)
    if not len(signed):
        return 1.0
    if len(gaps) > MOST_ENUMERATED_PAIRS:
        return float(stats.wilcoxon(gaps).pvalue)
    signs = np.array(list(itertools.product((-1, 1), repeat=len(signed))))
    return float(np.mean(np.abs(signs @ signed) >= abs(signed.sum())))


def rank_biserial(gaps: ArrayLike) -> float:
    """The signed-rank test's effect size, from -1 (every gap negative) to 1."""
    signed = _signed_ranks(np.asarray(gaps, dtype=float))
    return float(signed.sum() / np.abs(signed).sum()) if len(signed) else 0.0


def _signed_ranks(gaps: np.ndarray) -> np.ndarray:
    gaps = gaps[gaps != 0]
    return np.sign(gaps) * stats.rankdata(np.abs(gaps))


def vargha_delaney(first: ArrayLike, second: ArrayLike) -> float:
    """A12: the chance that a value of `first` is above one of `second`, a tie counting half."""
    return float(np.mean(np.sign(np.subtract.outer(first, second)) + 1) / 2)


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's step-down adjustment, in the order given."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)


def runs_needed(comparisons: int) -> int:
    """The fewest runs at which winning every one is significant among so many comparisons."""
    return next(n for n in itertools.count(1) if comparisons * 2.0 ** (1 - n) < ALPHA)


def median_interval(values: ArrayLike) -> tuple[float, float]:
    """A distribution-free 95% confidence interval of the median; NaN below 6 values."""
    values = np.asarray(values, dtype=float)
    if len(values) < runs_needed(1):
        return np.nan, np.nan
    low, high = stats.quantile_test(values).confidence_interval(1 - ALPHA)
    return float(low), float(high)


def against_reference(
    scores: pd.DataFrame, reference: str, *, higher_is_better: bool = False
) -> pd.DataFrame:
    """Paired Wilcoxon tests of `reference` against each other method, with Holm's correction.

    `scores` has a column for each method and a row for each run. Runs that either method lacks
    are left out of that pair. The result has a row for each other method. Its `wins`, effect
    sizes and `outcome` speak for the reference; `difference` is the median of the reference's
    value minus the other's, with its confidence interval from `low` to `high`.
    """
    if reference not in scores:
        raise unknown("reference method", reference, scores.columns)
    sign = 1 if higher_is_better else -1
    rows = []
    for method in scores.columns.drop(reference):
        pairs = scores[[reference, method]].to_numpy(dtype=float)
        ours, theirs = pairs[np.isfinite(pairs).all(axis=1)].T
        if not len(ours):
            continue
        gaps = differences(ours, theirs)
        lead = sign * gaps
        tally = (lead > 0).sum(), (lead == 0).sum(), (lead < 0).sum()
        effects = rank_biserial(lead), vargha_delaney(sign * ours, sign * theirs)
        gap = np.median(gaps), *median_interval(gaps)
        rows.append((method, len(gaps), *tally, *gap, *effects, wilcoxon(gaps)))
    columns = [
        "method",
        "runs",
        "wins",
        "ties",
        "losses",
        "difference",
        "low",
        "high",
        "rank_biserial",
        "a12",
        "p",
    ]
    table = pd.DataFrame(rows, columns=columns)
    table["p_holm"] = holm(table["p"])
    table["outcome"] = [_outcome(row, len(table)) for _, row in table.iterrows()]
    return table


def _outcome(row: pd.Series, comparisons: int) -> str:
    if row["p_holm"] < ALPHA:
        return BETTER if row["rank_biserial"] > 0 else WORSE
    if row["ties"] == row["runs"]:
        return ALL_TIES
    return TOO_FEW if row["runs"] < runs_needed(comparisons) else NO_DIFFERENCE


@dataclass(frozen=True)
class Ranking:
    """Friedman's test across data sets, with Nemenyi's test of each pair of methods."""

    mean_ranks: pd.Series
    """Best first."""
    datasets: int
    statistic: float
    p: float
    critical_difference: float
    pairwise_p: pd.DataFrame

    def groups(self) -> list[list[str]]:
        """The longest stretches of methods, in rank order, of which no two differ."""
        alike = self.pairwise_p.to_numpy() >= ALPHA
        ends = [int(np.flatnonzero(row).max()) for row in alike]
        return [
            self.mean_ranks.index[start : end + 1].tolist()
            for start, end in enumerate(ends)
            if end > start and (start == 0 or end > ends[start - 1])
        ]


def friedman(scores: pd.DataFrame) -> Ranking | None:
    """Rank the methods (columns) on the data sets (rows) that all of them finished.

    None below three methods or two data sets, where the test does not apply.
    """
    scores = scores.dropna().map(lambda value: float(f"{value:.{SIGNIFICANT_DIGITS}g}"))
    n, k = scores.shape
    if n < 2 or k < 3:
        return None
    all_tie = (scores.nunique(axis=1) == 1).all()
    statistic, p = (0.0, 1.0) if all_tie else stats.friedmanchisquare(*scores.to_numpy().T)
    ranks = scores.rank(axis=1).mean().sort_values(kind="stable")
    error = np.sqrt(k * (k + 1) / (12 * n))
    gaps = np.abs(np.subtract.outer(ranks.to_numpy(), ranks.to_numpy()))
    pairwise = stats.studentized_range.sf(gaps / error, k, np.inf)
    return Ranking(
        mean_ranks=ranks,
        datasets=n,
        statistic=float(statistic),
        p=float(p),
        critical_difference=float(stats.studentized_range.isf(ALPHA, k, np.inf) * error),
        pairwise_p=pd.DataFrame(pairwise, index=ranks.index, columns=ranks.index),
    )
