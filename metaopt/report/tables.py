"""A study's tables, as DataFrames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from metaopt.report.scope import SEARCH_COLUMNS, TIMES, Scope, dataset_scopes
from metaopt.report.significance import by_dataset, paired_tests, rank_methods, ranked_scopes
from metaopt.report.words import assignments, title
from metaopt.study.analysis.curves import expected_evaluations, quartiles_at
from metaopt.study.analysis.stability import consensus, nogueira
from metaopt.study.analysis.statistics import BETTER, WORSE, median_interval
from metaopt.study.metrics import from_confusion
from metaopt.study.results import TEST_METRICS, Study

CHECKPOINTS = 5
_KEYS = ["dataset", "method", "detector"]
_OF_A_CLASS = ("precision", "recall", "f1")
_COLUMNS = [*SEARCH_COLUMNS, *TEST_METRICS, *TIMES]


def summary_table(study: Study) -> pd.DataFrame:
    """A row of medians for each data set, method and detector, with the `runs` behind them.

    Metrics that no run has are left out. A method whose runs all failed has `runs` 0.
    """
    parts = [_medians(scope) for scope in dataset_scopes(study)]
    if not parts:
        return pd.DataFrame(columns=[*_KEYS, "runs", "fitness"])
    table = pd.concat(parts, ignore_index=True)
    return table.drop(columns=[n for n in _COLUMNS if n != "fitness" and table[n].isna().all()])


def _medians(scope: Scope) -> pd.DataFrame:
    lacking = scope.rows[~scope.rows["method"].isin(scope.counted["method"])]
    rows = pd.concat([scope.counted, lacking.assign(fitness=np.nan)]).sort_index()
    groups = rows.groupby(_KEYS, sort=False, dropna=False)
    table = groups[_COLUMNS].median()
    table.insert(0, "runs", groups["fitness"].count())
    return table.reset_index()


def overview(scope: Scope) -> pd.DataFrame:
    """A row for each method, with the few medians that say how it did on one data set."""
    table = _medians(scope)
    table = table[(table["detector"] == scope.detector) | ~table["method"].duplicated(keep=False)]
    alarms = ["recall", "fpr"] if scope.has_benign else ["macro_f1"]
    columns = ["method", "runs", "n_features", "components", "fitness", "hypervolume"]
    columns += dict.fromkeys([scope.metric, "accuracy", *alarms, "seconds"])
    table = table[columns].drop(columns=["runs"] * bool((table["runs"] == 1).all()))
    return table.dropna(axis="columns", how="all")


def standings(study: Study, reference: str) -> pd.DataFrame:
    """A row for each method, with how it did across the data sets."""
    scopes, average = ranked_scopes(study), study.style["average"]
    table = pd.DataFrame(index=study.shown().runs["method"].unique())
    if ranking := rank_methods(study):
        table["mean rank"] = ranking.mean_ranks
    tests = pd.concat(paired_tests(scope, "fitness", reference) for scope in scopes)
    sides = tests["outcome"].map({BETTER: "loses", WORSE: "wins"}).fillna("ties")
    tally = pd.crosstab(tests["method"].to_numpy(), sides.to_numpy())
    table = table.join(tally.reindex(columns=["wins", "ties", "loses"], fill_value=0))
    for column in ("hypervolume", scopes[0].metric, "n_features", "seconds"):
        table[column] = by_dataset(scopes, column, average).mean(skipna=False)
    return table.dropna(axis="columns", how="all").reset_index(names="method")


def sweep_settings(study: Study, sweep: str) -> pd.DataFrame:
    """The settings that vary in a sweep, as text, with a row for each method's label."""
    members = study.settings["sweeps"][sweep]
    rows = [{key: str(value) for key, value in each.items()} for each in members.values()]
    table = pd.DataFrame(rows, index=list(map(study.label, members))).fillna("default")
    varying = table.loc[:, table.nunique() > 1]
    return table if varying.empty else varying


def sweep_table(scopes: Sequence[Scope], sweep: str) -> pd.DataFrame:
    """The final fitness of each of a sweep's settings, on each data set."""
    settings = sweep_settings(scopes[0].study, sweep)
    parts = []
    for scope in scopes:
        values = spread(scope.finished("fitness"), "fitness").set_index("method")
        part = pd.concat([settings, values.reindex(settings.index)], axis="columns")
        part.insert(0, "dataset", scope.dataset, allow_duplicates=True)
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def all_runs(scopes: Sequence[Scope]) -> pd.DataFrame:
    """`every_run` of each data set, in one table."""
    parts = {scope.dataset: every_run(scope) for scope in scopes}
    return pd.concat(parts, names=["dataset"]).reset_index("dataset")


def every_run(scope: Scope) -> pd.DataFrame:
    """Each run's own metrics, features and hyperparameters."""
    rows = scope.rows.assign(params=scope.rows["params"].map(assignments, na_action="ignore"))
    columns = ["method", "seed", "split", "detector", "status", *_COLUMNS, "features", "params"]
    rows = rows[columns].rename(columns={"features": "chosen"})
    return rows.dropna(axis="columns", how="all").infer_objects()


def spread(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Each method's median with its 95% confidence interval, and its mean and range."""
    groups = runs[["method", metric]].dropna().groupby("method", sort=False)[metric]
    table = groups.agg(runs="count", median="median", mean="mean", sd="std", min="min", max="max")
    intervals = np.reshape([median_interval(values) for _, values in groups], (-1, 2))
    table.insert(2, "low", intervals[:, 0])
    table.insert(3, "high", intervals[:, 1])
    return table.reset_index()


def spread_on_test(scope: Scope) -> pd.DataFrame:
    """`spread` for every test metric."""
    metrics = [name for name in TEST_METRICS if scope.tested[name].notna().any()]
    parts = {metric: spread(scope.tested, metric).set_index("method") for metric in metrics}
    return pd.concat(parts, names=["figure"]).reset_index()


def metric_intervals(scope: Scope) -> pd.DataFrame:
    """The test metrics of each method's best run: with an interval, and on distinct rows."""
    rows = [
        {"method": method, "metric": title(metric), "value": run[metric], "low": low, "high": high}
        | {"distinct_rows": (on_distinct_rows(run) or {}).get(metric, np.nan)}
        for method, run in scope.best_tested.iterrows()
        for metric, (low, high) in scope.intervals(run).items()
        if pd.notna(run.get(metric))
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def on_distinct_rows(run: pd.Series) -> dict[str, Any] | None:
    """A run's test metrics with each distinct row counted once, if any test row is a copy."""
    distinct = run["test_distinct"]
    has_copies = isinstance(distinct, dict) and distinct.get("confusion") != run["confusion"]
    return distinct if has_copies else None


def refit_spread(scope: Scope) -> pd.DataFrame:
    """How the test metrics move when the same detector is trained again with other seeds."""
    rows = []
    for method, run in scope.best_tested.iterrows():
        if isinstance(run["refits"], list) and run["refits"]:
            fits = pd.DataFrame([run.to_dict(), *run["refits"]])[list(TEST_METRICS)].astype(float)
            rows += [
                (method, metric, len(values), values.median(), values.min(), values.max())
                for metric, values in fits.dropna(axis="columns").items()
            ]
    return pd.DataFrame(rows, columns=["method", "figure", "fits", "median", "min", "max"])


def search_speed(scope: Scope) -> pd.DataFrame:
    """How soon each search reaches the target, and the area under its curve."""
    curves = scope.curves("evaluation")
    everyone = [curve for runs in curves.values() for curve in runs]
    start = max((curve.x[0] for curve in everyone), default=0)
    end = max((curve.x[-1] for curve in everyone), default=0)
    rows = []
    for method, runs in curves.items():
        needed = np.array([curve.reaches(scope.target) for curve in runs])
        median = np.median(needed)
        rows.append(
            {
                "method": method,
                "runs": len(runs),
                "target": scope.target,
                "runs_at_target": np.isfinite(needed).sum(),
                "median_evaluations": median if np.isfinite(median) else np.nan,
                "expected_evaluations": expected_evaluations(runs, scope.target),
                "area_under_curve": np.median([curve.mean(start, end) for curve in runs]),
            }
        )
    return pd.DataFrame(rows)


def checkpoints(scope: Scope) -> pd.DataFrame:
    """The median best fitness at evenly spaced iterations, up to the typical search's last."""
    curves = scope.curves("iteration")
    if not curves:
        return pd.DataFrame()
    last = np.median([curve.x[-1] for runs in curves.values() for curve in runs])
    iterations = np.unique(np.ceil(np.linspace(0, last, CHECKPOINTS + 1)[1:]).astype(int))
    rows = [(method, *quartiles_at(runs, iterations)[1]) for method, runs in curves.items()]
    return pd.DataFrame(rows, columns=["method", *(f"iteration {n}" for n in iterations)])


def feature_frequency(scope: Scope) -> pd.DataFrame:
    """The share of each method's runs that chose a feature; the most chosen first."""
    table = pd.DataFrame({method: chosen.mean() for method, chosen in scope.chosen.items()})
    overall = table.mean(axis="columns").sort_values(ascending=False, kind="stable")
    return table.loc[overall.index[overall > 0]].rename_axis("feature")


def stability(scope: Scope) -> pd.DataFrame:
    """Nogueira's index with its interval, and the consensus subset, of each repeated method."""
    rows = [
        (method, len(chosen), *nogueira(chosen), consensus(chosen))
        for method, chosen in scope.chosen.items()
        if len(chosen) > 1
    ]
    return pd.DataFrame(rows, columns=["method", "runs", "stability", "low", "high", "consensus"])


def planted_found(scope: Scope) -> pd.DataFrame:
    """The median number of each kind of planted column that a method chose."""
    roles = pd.Series(scope.info.get("planted") or {}, dtype=object)
    rows = [
        {"method": method}
        | {
            f"{role} (of {len(names)})": chosen.reindex(columns=names.index).sum(axis=1).median()
            for role, names in roles.groupby(roles)
        }
        for method, chosen in scope.chosen.items()
        if len(roles)
    ]
    return pd.DataFrame(rows)


def type_recall(scope: Scope) -> pd.DataFrame:
    """Each attack type's test rows, whether training had it, and each method's median recall."""
    cells = pd.DataFrame(
        {"method": method, "attack type": name, **metrics}
        for method, types in scope.tested[["method", "recall_by_type"]].dropna().to_numpy()
        for name, metrics in types.items()
    )
    if cells.empty:
        return cells
    about = cells.groupby("attack type").agg(rows=("rows", "max"), seen=("seen", "all"))
    recalls = cells.pivot_table("recall", "attack type", "method", aggfunc="median")
    table = about.join(recalls[cells["method"].unique()])
    return table.sort_values(["seen", "rows"], ascending=False, kind="stable")


def class_names(scope: Scope, count: int) -> list[str]:
    names = list(scope.info.get("classes") or ())
    return names if len(names) == count else [f"class {code}" for code in range(count)]


def confusions(scope: Scope) -> pd.DataFrame:
    """The confusion matrix of each method's best run on inner fitness."""
    rows = []
    for method, counts in scope.best_tested["confusion"].dropna().items():
        names = class_names(scope, len(counts))
        for name, row in zip(names, counts, strict=True):
            called = {f"called {other}": count for other, count in zip(names, row, strict=True)}
            rows.append({"method": method, "true class": name, **called})
    return pd.DataFrame(rows)


def class_metrics(scope: Scope) -> pd.DataFrame:
    """With more than two classes, each one against the rest, in each method's best run."""
    rows = []
    for method, confusion in scope.best_tested["confusion"].dropna().items():
        counts = np.array(confusion)
        for at, name in enumerate(class_names(scope, len(counts)) if len(counts) > 2 else ()):
            hits, true, called = counts[at, at], counts[at].sum(), counts[:, at].sum()
            binary = [[counts.sum() - true - called + hits, called - hits], [true - hits, hits]]
            metrics = from_confusion(binary, has_benign=True)
            rows.append((method, name, true, *map(metrics.get, _OF_A_CLASS)))
    return pd.DataFrame(rows, columns=["method", "class", "rows", *_OF_A_CLASS]).infer_objects()


def fronts(scope: Scope) -> dict[str, list[dict[str, Any]]]:
    """The Pareto front of each multi-objective method's best run on inner fitness."""
    runs = scope.runs.dropna(subset="front")
    best = runs.loc[runs.groupby("method", sort=False)["fitness"].idxmin()]
    return {
        method: front
        for method, front in best[["method", "front"]].to_numpy()
        if len(front) and len(front[0]["objectives"]) > 1
    }


def front_points(scope: Scope) -> pd.DataFrame:
    points = pd.DataFrame(
        {
            "method": method,
            **point["objectives"],
            "knee": point["knee"],
            "features": point.get("features"),
            "params": assignments(point.get("params") or {}) or None,
        }
        for method, front in fronts(scope).items()
        for point in front
    )
    return points.dropna(axis="columns", how="all")
