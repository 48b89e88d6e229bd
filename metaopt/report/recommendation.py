"""The recommended run in words: what it chose, and how that did on the test rows."""

from collections.abc import Iterator

import pandas as pd

from metaopt.report import frontier
from metaopt.report.scope import Scope
from metaopt.report.significance import overlap
from metaopt.report.tables import on_distinct_rows, refit_spread
from metaopt.report.words import assignments, counted, listed, number, title
from metaopt.study.results import LEAK


def recommendation(scope: Scope) -> Iterator[str]:
    """What to use. The first sentence can stand alone."""
    run = scope.recommended
    if run is None:
        yield "No run gave a result, so there is nothing to recommend."
        return
    if scope.frontier:
        yield from frontier.recommendation(scope)
        return
    if scope.is_at_chance:
        yield f"Nothing is recommended: on the test rows, {run['method']} may be at chance."
        return
    method, features, on_data = run["method"], run["features"], bool(scope.info.get("features"))
    fitness = f"{'inner fitness' if on_data else 'fitness'} {number(run['fitness'])}"
    runs = scope.runs[scope.runs["method"] == method]
    source = f"the best of {len(runs)} runs of {method}" if len(runs) > 1 else method
    source += f" ({fitness})" + ", the method with the best median fitness" * scope.has_rivals
    total = len(scope.info.get("features") or ())
    params = run["params"] if on_data and isinstance(run["params"], dict) else {}
    tuned = [f"Recommended hyperparameters: {listed(assignments(params))}."] * bool(params)
    if tuned and (not isinstance(features, list | tuple) or len(features) == total):
        yield tuned.pop()
        yield f"The hyperparameters come from {source}."
    elif pd.notna(run["components"]):
        yield (
            f"Recommended: {counted(run['components'], 'component')}, from {source}. "
            "They still need every input column."
        )
    elif isinstance(features, list | tuple):
        total = total or len(features)
        size = f"{len(features):,} of {counted(total, 'feature')}"
        names = f": {listed(features)}" if len(features) < total else ""
        yield f"Recommended: {size}, from {source}{names}."
    else:
        yield f"The leading result comes from {source}."
    yield from tuned
    baselines = scope.levels[scope.levels.index.isin(scope.study.baselines)]
    for name, level in baselines[baselines < runs["fitness"].median()].items():
        yield f"The baseline {name} has a better inner fitness ({number(level)}) than {method}."


def shortcuts(scope: Scope) -> Iterator[str]:
    run, known = scope.recommended, scope.info.get("shortcuts") or {}
    if run is None or scope.is_at_chance or pd.notna(run["components"]) or not known:
        return
    if used := [f"{name} ({known[name]})" for name in scope.chosen_features if name in known]:
        yield (
            f"Known shortcuts among the recommended features: {listed(used)}. They tell of the "
            "testbed rather than of the attack; --ban shortcuts leaves them out."
        )


def on_test_rows(scope: Scope) -> Iterator[str]:
    run, baseline = scope.recommended, scope.baseline
    if run is None or pd.isna(run["accuracy"]):
        return
    names = {scope.metric: title(scope.metric), "accuracy": "accuracy"}
    if scope.has_benign:
        names |= {"fpr": "false-alarm rate", "recall": "recall"}
        if len(scope.info.get("classes") or ()) > 2:
            names["recall"] = "recall (as any attack)"
    metrics = [
        f"{words} {_against(scope, run, baseline, name)}"
        for name, words in names.items()
        if pd.notna(run[name])
    ]
    leaks = any(finding["kind"] == LEAK for finding in scope.info.get("findings") or ())
    setting = [f"On the test rows, which {'this protocol leaks' if leaks else 'no choice saw'}"]
    if scope.detector is not None:
        setting.append(f"with the {scope.detector} detector")
    if baseline is not None:
        untuned = scope.study.baselines[baseline["method"]] == "untuned"
        setting.append(f"against {'no tuning' if untuned else 'all features'}")
    yield f"{', '.join(setting)}:\n  " + ";\n  ".join(metrics) + "."
    if sentences := list(_qualifications(scope, run)):
        yield " ".join(sentences)


def _qualifications(scope: Scope, run: pd.Series) -> Iterator[str]:
    if pd.notna(per_hit := run["false_alarms_per_hit"]):
        yield f"The detector raises {per_hit:.3g} false alarms for each attack that it detects."
    if distinct := on_distinct_rows(run):
        values = [
            f"{title(name)} is {_metric_text(distinct[name], name)}"
            for name in dict.fromkeys([scope.metric, "recall"])
            if distinct.get(name) is not None
        ]
        yield f"With the copies of a test row counted once, {' and '.join(values)}."
    if pd.notna(run["inner_score"]) and not scope.frontier:
        yield f"The inner score is {scope.inner_score_text(run['inner_score'])}."
    if pd.notna(run["recall_unseen"]):
        types = run["recall_by_type"].values() if isinstance(run["recall_by_type"], dict) else ()
        unseen, seen = (
            counted(sum(each["rows"] for each in types if each["seen"] == side), "test row")
            for side in (False, True)
        )
        text = f"Recall is {run['recall_unseen']:.1%} on attack types unseen in training ({unseen})"
        if pd.notna(run["recall_seen"]):
            text += f" and {run['recall_seen']:.1%} on those seen ({seen})"
        yield f"{text}."
    refits = refit_spread(scope)
    ours = (refits["method"] == run["method"]) & (refits["figure"] == scope.metric)
    for _, row in refits[ours].iterrows():
        low, high = _metric_text(row["min"], scope.metric), _metric_text(row["max"], scope.metric)
        spread = f"stays at {low}" if low == high else f"runs from {low} to {high}"
        yield f"Over {row['fits']} fits with different seeds, test {title(scope.metric)} {spread}."


def _against(scope: Scope, run: pd.Series, baseline: pd.Series | None, metric: str) -> str:
    """A test metric beside the baseline's. Only intervals that lie apart give a gain or a loss."""
    runs = [run] if baseline is None else [run, baseline]
    intervals = [scope.intervals(each).get(metric) for each in runs]
    text = " against ".join(
        _metric_text(each[metric], metric)
        + (f" ({' to '.join(_metric_text(end, metric) for end in interval)})" if interval else "")
        for each, interval in zip(runs, intervals, strict=True)
    )
    ours, theirs = intervals[0], intervals[-1]
    if baseline is None or not ours or not theirs:
        return text
    if overlap(ours, theirs):
        return f"{text}, no clear difference"
    gap = run[metric] - baseline[metric]
    return f"{text}, {gap:+.3f}" if metric == "mcc" else f"{text}, {100 * gap:+.2f} points"


def _metric_text(value: float, metric: str) -> str:
    return format(value, {"mcc": ".3f", "false_alarms_per_hit": ".3g"}.get(metric, ".2%"))
