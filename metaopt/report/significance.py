"""A study's runs, put to the statistical tests."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from metaopt.core import unknown
from metaopt.papers.claims import AS_PUBLISHED
from metaopt.report.scope import Scope, dataset_scopes, scope_of
from metaopt.study.analysis.statistics import (
    BETTER,
    WORSE,
    MeanRanks,
    against_reference,
    friedman,
    runs_needed,
    without_noise,
)
from metaopt.study.results import TEST_METRICS, Study

LOWER_IS_BETTER = ("fitness", "fpr", "fnr", "false_alarms_per_hit")
WITHIN_INTERVALS = "within the intervals"


def significance_table(
    study: Study,
    figure: str = "fitness",
    *,
    reference: str | None = None,
    dataset: str | None = None,
    detector: str | None = None,
) -> pd.DataFrame:
    """Paired Wilcoxon tests of the reference (by default the first method) against each other.

    `figure` is "fitness" or a test metric. The columns are those of
    `metaopt.study.analysis.statistics.against_reference`.
    """
    return paired_tests(
        scope_of(study, dataset, detector), figure, reference_method(study, reference)
    )


def reference_method(study: Study, reference: str | None) -> str:
    """The label of the method that the others are tested against."""
    study = study.shown()
    methods = [] if study.runs.empty else study.runs["method"].unique().tolist()
    # A planned method may not have run yet; it then has no pairs.
    known = [*methods, *(study.settings.get("methods") or ())]
    if reference is not None and study.label(reference) not in known:
        raise unknown("reference method", reference, known)
    named = filter(None, (reference, study.settings.get("reference"), study.style["ours"]))
    return next((each for each in map(study.label, named) if each in known), next(iter(known), ""))


def is_better_high(column: str) -> bool:
    return column == "hypervolume" or (column in TEST_METRICS and column not in LOWER_IS_BETTER)


def paired_tests(
    scope: Scope, metric: str, reference: str, test: str = "signed-rank", corrected: bool = True
) -> pd.DataFrame:
    if (key := (metric, reference, test, corrected)) not in scope.tests:
        scores = scope.finished(metric).pivot(index="seed", columns="method", values=metric)
        scores = scores.reindex(columns=list(dict.fromkeys([reference, *scope.runs["method"]])))
        scope.tests[key] = against_reference(
            scores,
            reference,
            higher_is_better=is_better_high(metric),
            test=test,
            corrected=corrected,
        )
    return scope.tests[key].copy()


def paired_tests_with_intervals(scope: Scope, reference: str) -> pd.DataFrame:
    """The paired tests of the test metric, less the leads that other test rows could undo.

    A method may win with every seed by getting the same two rows right.
    """
    table = paired_tests(scope, scope.metric, reference)
    if not scope.tested.duplicated(["method", "split"]).any():
        return table  # each run has its own test rows, so the runs' spread shows their chance

    def typical_interval(method: str) -> list[float] | None:
        runs = scope.tested[scope.tested["method"] == method]
        known = [
            ends for _, run in runs.iterrows() if (ends := scope.intervals(run).get(scope.metric))
        ]
        return np.median(known, axis=0).tolist() if known else None

    ours = typical_interval(reference)
    for at in table.index[table["outcome"].isin([BETTER, WORSE])]:
        theirs = typical_interval(table["method"][at])
        if ours and theirs and overlap(ours, theirs):
            table.loc[at, "outcome"] = WITHIN_INTERVALS
    return table


def overlap(first: Sequence[float], second: Sequence[float]) -> bool:
    return first[0] <= second[1] and second[0] <= first[1]


def has_too_few_runs(tests: pd.DataFrame) -> bool:
    return bool((tests["runs"] < runs_needed(len(tests))).all())


def rank_methods(study: Study, figure: str = "fitness") -> MeanRanks | None:
    """Friedman's test on each data set's medians, for the methods that finished on all of them.

    A test metric is the first detector's. A data set counts once, under the sound protocol.
    None below three methods or two data sets.
    """
    values = by_dataset(ranked_scopes(study), figure, study.style["average"])
    return friedman(lowest_first(without_gaps(values), figure))


def without_gaps(values: pd.DataFrame) -> pd.DataFrame:
    """Of a `by_dataset` table, the methods that finished on every data set where any did."""
    return values.dropna(how="all").dropna(axis="columns")


def lowest_first(values: pd.DataFrame, column: str) -> pd.DataFrame:
    """Values of which the lowest is best, without the float noise that would split a tie."""
    return without_noise(-values if is_better_high(column) else values)


def ranked_scopes(study: Study) -> list[Scope]:
    """Each data set once: a rerun under a paper's own protocol is left out."""
    scopes = dataset_scopes(study)
    return [each for each in scopes if each.info.get("paper", {}).get("protocol") != AS_PUBLISHED]


def by_dataset(
    scopes: Sequence[Scope], column: str, how: str | Callable[[pd.Series], float]
) -> pd.DataFrame:
    """A statistic of the finished runs, with a row for each scope and a column for each method."""
    groups = (
        scope.finished(column)[["method", column]].dropna().groupby("method", sort=False)[column]
        for scope in scopes
    )
    return pd.DataFrame([dict(each.agg(how).items()) for each in groups], dtype=float)
