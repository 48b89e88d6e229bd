"""How the methods compare, in words."""

from collections.abc import Iterator, Sequence

import pandas as pd

from metaopt.report.scope import Scope
from metaopt.report.significance import (
    WITHIN_INTERVALS,
    by_dataset,
    has_too_few_runs,
    lowest_first,
    paired_tests,
    paired_tests_with_intervals,
    rank_methods,
    ranked_scopes,
    without_gaps,
)
from metaopt.report.words import counted, listed, number, title
from metaopt.study.analysis import statistics
from metaopt.study.analysis.centre_bias import TIMES_WORSE, centre_bias
from metaopt.study.results import Study


def winner(study: Study, reference: str) -> str:
    """One sentence: which method leads, and how often the reference is significantly better."""
    scopes = ranked_scopes(study)
    column = "hypervolume" if _has_rival_fronts(scopes, reference) else "fitness"
    average = study.style["average"]
    values = without_gaps(by_dataset(scopes, column, average))
    if reference not in values or values.shape[1] < 2:
        where = " on every data set" * (len(scopes) > 1)
        return f"No winner can be named: {reference} and a rival must both finish{where}."
    ranks = lowest_first(values, column).rank(axis="columns").mean()
    leaders = ranks.index[ranks == ranks.min()]
    measure = f"{average} {column}"
    if len(scopes) > 1:
        measure = f"mean rank by {column} on {len(values)} data sets"

    def value(method: str) -> str:
        return f"{ranks[method]:.2f}" if len(scopes) > 1 else number(values[method].iloc[0])

    if reference in leaders:
        verb = "has" if len(leaders) == 1 else "shares"
        lead = f"{reference} {verb} the best {measure} ({value(reference)})"
    else:
        lead = (
            f"{reference} does not win: {leaders[0]} has the best {measure} "
            f"({value(leaders[0])} against {value(reference)})"
        )
    tests = pd.concat(paired_tests(scope, column, reference) for scope in scopes)
    outcomes = tests["outcome"]
    if outcomes.isin([statistics.TOO_FEW, statistics.ALL_TIES]).all():
        tied = (outcomes == statistics.ALL_TIES).all()
        return f"{lead}, " + (
            "and every run ties." if tied else "but the runs are too few to test."
        )
    better, worse = ((outcomes == each).sum() for each in (statistics.BETTER, statistics.WORSE))
    if not better + worse:
        return f"{lead}, but no difference from {reference} is significant."
    is_added = tests["method"].isin(study.settings.get("added_baselines", ()))
    easy = (is_added & (outcomes == statistics.BETTER)).sum()
    aside = f" ({easy} against baselines)" * bool(easy)
    return (
        f"{lead}; {'it' if reference in leaders else reference} is significantly better in "
        f"{better or 'none'} of {counted(len(outcomes), 'comparison')}{aside}, "
        f"and worse in {worse or 'none'}."
    )


def differences(scope: Scope, reference: str) -> Iterator[str]:
    """Which differences from the reference are real, on one data set."""
    table = paired_tests(scope, "fitness", reference)
    if has_too_few_runs(table):
        ties = table["method"][table["outcome"] == statistics.ALL_TIES]
        yield from [f"{reference} ties with {listed(ties)} in every run."] * bool(len(ties))
        return
    yield f"In fitness, {_outcomes(table, reference)}."
    if _has_rival_fronts([scope], reference):
        fronts = paired_tests(scope, "hypervolume", reference)
        yield f"In hypervolume, {_outcomes(fronts, reference)}."
    for seen in scope.by_detector():
        tested = paired_tests_with_intervals(seen, reference)
        detector = f" with {seen.detector}" if len(scope.detectors) > 1 else ""
        if len(tested):
            yield f"In test {title(seen.metric)}{detector}, {_outcomes(tested, reference)}."


def _has_rival_fronts(scopes: Sequence[Scope], reference: str) -> bool:
    methods = by_dataset(scopes, "hypervolume", "count").columns
    return reference in methods and len(methods) > 1


def _outcomes(table: pd.DataFrame, reference: str) -> str:
    phrases = {
        statistics.BETTER: "is better than",
        statistics.WORSE: "is worse than",
        WITHIN_INTERVALS: "is within the test rows' uncertainty of",
        statistics.NO_DIFFERENCE: "shows no clear difference from",
        statistics.ALL_TIES: "ties in every run with",
        statistics.TOO_FEW: "shares too few runs for a test with",
    }
    groups = {words: table["method"][table["outcome"] == key] for key, words in phrases.items()}
    clauses = [f"{words} {listed(methods)}" for words, methods in groups.items() if len(methods)]
    return f"{reference} {'; it '.join(clauses)}"


def across_datasets(study: Study) -> str:
    """Which method leads by mean rank, and whether that is real."""
    ranking = rank_methods(study)
    if ranking is None:
        return "Ranking across data sets needs three methods that finished on two or more."
    ranks, best = ranking.mean_ranks, ranking.mean_ranks.index[0]
    if ranks.nunique() == 1:
        return f"Across {ranking.datasets} data sets, all methods tie in mean rank by fitness."
    leaders = listed(ranks.index[ranks == ranks[best]])
    text = (
        f"Across {ranking.datasets} data sets, the best mean rank by fitness is "
        f"{ranks[best]:.2f} of {len(ranks)}: {leaders}. "
    )
    behind = ranks.index[ranking.pairwise_p[best] < statistics.ALPHA]
    if ranking.p >= statistics.ALPHA:
        return f"{text}Friedman's test shows no real difference in rank (p = {ranking.p:.2g})."
    text += f"The ranks differ (Friedman p = {ranking.p:.2g}), "
    if behind.empty:
        return f"{text}but with so few data sets Nemenyi's test separates no pair."
    return f"{text}and Nemenyi's test puts {best} ahead of {listed(behind)}."


def centre_biases(study: Study) -> Iterator[str]:
    for name, rows in centre_bias(study).groupby("dataset", sort=False):
        biased = listed(rows["method"][rows["biased"]]) or "no method"
        yield (
            f"Centre bias on {name}: the result is over {TIMES_WORSE} times worse with the optimum "
            f"away from the centre for {biased}."
        )
