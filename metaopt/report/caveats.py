"""What a reader must know before trusting a study's findings."""

from collections.abc import Iterator, Sequence
from typing import Any

from metaopt.report.scope import Scope
from metaopt.report.significance import has_too_few_runs, paired_tests
from metaopt.report.words import counted, listed, number
from metaopt.study.analysis import statistics

_MOST_NAMED = 5


def caveats(scopes: Sequence[Scope], reference: str) -> list[str]:
    """The cautions, and the limits of the tests against `reference`."""
    alone = len(scopes) == 1
    return _once(scopes, [[*_cautions(s, alone), *_limits_of_tests(s, reference)] for s in scopes])


def cautions(scopes: Sequence[Scope]) -> list[str]:
    """What is amiss with the runs or the data, whichever tests are made."""
    return _once(scopes, [[*_cautions(scope, len(scopes) == 1)] for scope in scopes])


def _once(scopes: Sequence[Scope], texts: Sequence[list[str]]) -> list[str]:
    """Each text once, after the data sets that it concerns, unless that is all of them."""
    concerned: dict[str, list[str]] = {}
    for scope, own in zip(scopes, texts, strict=True):
        for text in own:
            concerned.setdefault(text, []).append(str(scope.dataset))
    return [
        text if len(names) == len(scopes) else f"{listed(names, _MOST_NAMED)}: {text}"
        for text, names in concerned.items()
    ]


def _cautions(scope: Scope, alone: bool) -> Iterator[str]:
    """Among several data sets, each one's own numbers would make one caveat into many."""
    extractors = scope.runs.dropna(subset="components").groupby("method", sort=False)["components"]
    if len(extractors):
        sizes = [f"{name} ({counted(n, 'component')})" for name, n in extractors.median().items()]
        names = listed(sizes if alone else extractors.groups)
        yield f"Extractors give components, and still need every input column: {names}."
    searches = scope.runs[(scope.runs["kind"] != "level") & (scope.runs["status"] != "interrupted")]
    spent = searches.groupby("method", sort=False)["evaluations"].median().dropna()
    if spent.max() > 1.1 * spent.min():
        amounts = listed(f"{method} {number(count)}" for method, count in spent.items())
        amounts = amounts if alone else f"{spent.idxmin()} the fewest"
        yield (
            f"The searches spent unequal numbers of evaluations ({amounts}), so "
            "compare them on the curves by evaluation as well as by their final fitness."
        )
    rows = scope.rows.drop_duplicates(["method", "seed", "status"])
    for method, failed in rows[rows["status"] == "failed"].groupby("method", sort=False):
        reason = listed(failed["error"].dropna().unique(), most=1)
        yield f"{counted(len(failed), 'run')} of {method} failed: {reason or 'no reason is stored'}"
    interrupted = rows["method"][rows["status"] == "interrupted"]
    if len(interrupted):
        yield (
            f"Interrupted: {counted(len(interrupted), 'run')} of {listed(interrupted.unique())}. "
            "Such a run is in no test, and its best so far counts only where a method has no other."
        )
    for finding in scope.info.get("findings") or ():
        if finding["serious"] and not _is_unused_giveaway(finding, scope):
            yield f"Data audit: {finding['text']}"
    if scope.info.get("synthetic"):
        yield "The data are synthetic, so these metrics say nothing about real traffic."


def _is_unused_giveaway(finding: dict[str, Any], scope: Scope) -> bool:
    """Whether it warns of columns that no run has, as when they are banned."""
    if finding["kind"] != "giveaway":
        return False
    return not scope.runs["features"].explode().isin(finding["details"]["columns"]).any()


def _limits_of_tests(scope: Scope, reference: str) -> Iterator[str]:
    if not scope.tested.empty:
        yield (
            "Fitness and the inner score come from the validation rows that guided the choice, and "
            "are not test results. In brackets after a test metric is its 95% interval."
        )
    if scope.runs["method"].nunique() < 2 or (scope.is_one_search and len(scope.runs) <= 2):
        return
    table = paired_tests(scope, "fitness", reference)
    if table.empty:
        yield f"Nothing can be tested: no other method shares a finished run with {reference}."
        return
    if has_too_few_runs(table):
        yield (
            "Too few runs to show that any difference is real: "
            f"{counted(table['runs'].max(), 'run')}, where a test of "
            f"{counted(len(table), 'comparison')} needs "
            f"{statistics.runs_needed(len(table))} or more."
        )
    else:
        yield (
            f"Better and worse mean p < {statistics.ALPHA} in a paired Wilcoxon test with Holm's "
            "correction. In the tables, low and high bound a 95% confidence interval."
        )
    if table["runs"].max() > 1:
        yield _what_varied(scope)


def _what_varied(scope: Scope) -> str:
    splits = scope.runs["split"].nunique()
    if splits > 1:
        return (
            "The seed and the split both varied between runs. The splits share rows, so the runs "
            "are not independent and the p-values are optimistic; they speak of this data set only."
        )
    if scope.info.get("features"):
        return (
            "Only the seed varied between runs, on one split. A p-value says whether a difference "
            "would recur with other seeds, not whether it would hold on other rows or data."
        )
    if scope.info:
        return "Only the seed varied between runs, so a p-value speaks of this problem alone."
    return (
        "Runs are paired by their label or seed. What varied between them is not recorded; "
        "a p-value speaks only of that."
    )
