"""What a study found, in plain words: the answer, and which findings follow it."""

from collections.abc import Sequence

from metaopt.report import comparison
from metaopt.report.caveats import caveats
from metaopt.report.recommendation import on_test_rows, recommendation, shortcuts
from metaopt.report.scope import Scope, dataset_scopes
from metaopt.report.significance import reference_method
from metaopt.study.results import Study


def verdicts(study: Study, reference: str | None = None) -> list[str]:
    """The report's words, a paragraph at a time: its answer, the findings, and the caveats.

    For each data set, the findings are the recommended features, what they cost or gain against
    all features, and which differences from the `reference` method are real.
    """
    scopes, reference = dataset_scopes(study), reference_method(study, reference)
    texts = [answer(study, scopes, reference), *overall_verdicts(study)]
    for scope in scopes:
        prefix = f"{scope.dataset}: " * (len(scopes) > 1)
        texts += [prefix + text for text in dataset_verdicts(scope, reference)]
    return list(dict.fromkeys([*texts, *caveats(scopes, reference)]))


def answer(study: Study, scopes: Sequence[Scope], reference: str) -> str:
    """One sentence: which subset or settings to use, or whether the reference method won."""
    if not scopes:
        return "No run has finished yet."
    first, *others = scopes
    if not others and (first.is_one_search or not first.has_rivals or first.runs.empty):
        return next(recommendation(first))
    return comparison.winner(study.shown(), reference)


def overall_verdicts(study: Study) -> list[str]:
    """What holds across the data sets of a study that has several."""
    if study.runs.empty or study.runs["dataset"].nunique() < 2:
        return []
    texts = [*comparison.centre_biases(study.shown()), comparison.across_datasets(study)]
    if study.style["ours"]:
        texts.append(
            f"These ranks are of every method's {study.style['average']}. By default, paper/ ranks "
            "means and leaves out the baselines, so its ranks and p-values can differ."
        )
    return texts


def dataset_verdicts(scope: Scope, reference: str) -> list[str]:
    return [
        *recommendation(scope),
        *shortcuts(scope),
        *on_test_rows(scope),
        *comparison.differences(scope, reference),
    ]
