"""The part of a study that one plot or table shows."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError, unknown
from metaopt.study.analysis.curves import Curve, method_curves
from metaopt.study.analysis.hypervolume import hypervolumes
from metaopt.study.analysis.stability import chosen_matrix
from metaopt.study.metrics import confusion_intervals
from metaopt.study.results import TEST_METRICS, Study, at_chance, frontier_of

SEARCH_COLUMNS = (
    *("n_features", "components", "fitness", "inner_score", "evaluations", "distinct"),
    "hypervolume",
)
TIMES = ("seconds", "fit_seconds", "predict_seconds")
_NUMBERS = (*SEARCH_COLUMNS, *TEST_METRICS, *TIMES)
_OTHERS = (
    *("dataset", "method", "seed", "detector", "split", "kind", "status", "error", "notes"),
    *("features", "params", "front", "confusion", "roc", "pr", "recall_by_type", "refits"),
    *("intervals", "test_distinct"),
)
# scikit-learn's names for test metrics. Its macro recall is the balanced accuracy.
_TEST_METRIC_OF_SCORER = {
    "f1_macro": "macro_f1",
    "matthews_corrcoef": "mcc",
    "roc_auc": "auc",
    **dict.fromkeys(["f1_micro", "precision_micro", "recall_micro", "recall_weighted"], "accuracy"),
}


class Scope:
    """One data set of a study, seen through one detector; by default the first of each."""

    def __init__(
        self, study: Study, dataset: str | None = None, detector: str | None = None
    ) -> None:
        study = study.shown()
        if study.runs.empty:
            raise InputError("The study has no runs yet, so there is nothing to report.")
        self.study = study
        self.dataset = _one_of("data set", dataset, study.runs["dataset"].unique().tolist())
        self.info: dict[str, Any] = study.datasets.get(self.dataset, {})
        self.rows = _complete_columns(study.runs[study.runs["dataset"] == self.dataset])
        """Every row of the data set, failed runs and other detectors included."""
        self.rows["hypervolume"], self.reference_point = hypervolumes(self.rows["front"])
        self.detectors = self.rows["detector"].dropna().unique().tolist()
        self.detector = _one_of("detector", detector, self.detectors)
        self.tests: dict[tuple[Any, ...], pd.DataFrame] = {}
        """The results of `paired_tests`, which several tables and sentences share."""
        self._curves: dict[tuple[str, str], dict[str, list[Curve]]] = {}

    @property
    def title(self) -> str:
        name = str(self.dataset)
        unsaid = self.info.get("synthetic") and "synthetic" not in name.lower()
        return f"{name} (synthetic)" if unsaid else name

    @property
    def has_benign(self) -> bool:
        return bool(self.info.get("has_benign", True))

    @property
    def has_costs(self) -> bool:
        return bool(self.study.settings.get("costs"))

    @property
    def has_cost_shares(self) -> bool:
        """Whether the frontier can be shown by cost. An older store's points have no share."""
        return self.has_costs and "cost_share" in (self.frontier or {}).get("all_features", ())

    @property
    def is_one_search(self) -> bool:
        """Whether the study is one search and its baselines, and no comparison."""
        return self.study.settings.get("command") in ("select", "tune")

    @property
    def has_rivals(self) -> bool:
        """Whether it has several methods besides the baselines."""
        return len({*self.rows["method"]}.difference(self.study.baselines)) > 1

    @cached_property
    def counted(self) -> pd.DataFrame:
        """The rows behind medians. Interrupted runs count only where a method has no others."""
        rows = self.rows[np.isfinite(self.rows["fitness"])]
        whole = rows["status"] != "interrupted"
        return rows[whole | ~rows["method"].isin(rows["method"][whole])]

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each search or filter, however many detectors were refitted on it."""
        return self.counted.drop_duplicates(["method", "seed"])

    @property
    def is_repeated(self) -> bool:
        return bool(self.runs["method"].duplicated().any())

    @cached_property
    def tested(self) -> pd.DataFrame:
        """The runs that have test metrics from the detector."""
        rows = self.counted[self.counted["accuracy"].notna()]
        return rows if self.detector is None else rows[rows["detector"] == self.detector]

    def measured(self, column: str) -> pd.DataFrame:
        """The runs that a column speaks of: those tested, or each search once."""
        if column not in _NUMBERS:
            raise unknown("column", column, _NUMBERS)
        return self.runs if column in (*SEARCH_COLUMNS, "seconds") else self.tested

    def finished(self, column: str) -> pd.DataFrame:
        """`measured`, without the interrupted runs."""
        runs = self.measured(column)
        return runs[runs["status"] != "interrupted"]

    @cached_property
    def best_tested(self) -> pd.DataFrame:
        """Each method's best tested run on inner fitness, indexed by method."""
        best = self.tested.groupby("method", sort=False)["fitness"].idxmin()
        return self.tested.loc[best].set_index("method", drop=False)

    @cached_property
    def recommended(self) -> pd.Series | None:
        """The run to report on, with this detector's test metrics where it has any."""
        run = self.study.best_run(self.dataset)
        if run is None:
            return None
        same = self.rows[
            (self.rows["method"] == run["method"]) & (self.rows["seed"] == run["seed"])
        ]
        ours = same[same["detector"] == self.detector]
        return (same if ours.empty else ours).iloc[0]

    @cached_property
    def frontier(self) -> dict[str, Any] | None:
        return frontier_of(self.study.best_run(self.dataset))

    @property
    def chosen_features(self) -> list[str]:
        return [] if self.recommended is None else list(self.recommended["features"])

    @cached_property
    def is_at_chance(self) -> bool:
        """Whether the one search of `select` or `tune` found nothing that beats guessing."""
        run = self.recommended
        if run is None:
            return False
        is_tested = self.is_one_search and pd.notna(run["accuracy"])
        return at_chance(run, self.intervals(run) if is_tested else None)

    @property
    def inner_metric(self) -> str:
        """The metric that the search maximised."""
        name = str(self.info.get("metric", self.study.settings.get("metric")))
        return name if name.replace("-", "_").isidentifier() else "score"

    def inner_score_text(self, score: float) -> str:
        is_share = 0 <= score <= 1 and self.inner_metric not in (
            "mcc",
            "matthews_corrcoef",
            "score",
        )
        return f"{score:.2%}" if is_share else f"{score:.4g}"

    @cached_property
    def baseline(self) -> pd.Series | None:
        """The run to set beside the recommended one: all features, or untuned, on its split."""
        run, rows = self.recommended, self.tested[self.tested["method"].isin(self.study.baselines)]
        if run is None or run["method"] in self.study.baselines:
            return None
        if pd.notna(run["split"]):
            rows = rows[rows["split"] == run["split"]]
        return None if rows.empty else rows.iloc[np.argmax(rows["seed"] == run["seed"])]

    @cached_property
    def chosen(self) -> dict[str, pd.DataFrame]:
        """The runs × features matrix of each method that chooses among the source columns."""
        runs = self.runs[self.runs["features"].notna() & self.runs["components"].isna()]
        names = self.info.get("features") or list(runs["features"].explode().dropna().unique())
        matrices = {
            method: chosen_matrix(subsets, names)
            for method, subsets in runs.groupby("method", sort=False)["features"]
        }
        return {method: each for method, each in matrices.items() if not each.all(axis=None)}

    @cached_property
    def metric(self) -> str:
        """The test metric that leads: the style's, or the search's where it is among them."""
        searched = self.inner_metric.lower().replace("-", "_")
        name = self.study.style["test_metric"] or _TEST_METRIC_OF_SCORER.get(searched, searched)
        known = name in TEST_METRICS and self.tested[name].notna().any()
        return name if known else "balanced_accuracy"

    @cached_property
    def target(self) -> float:
        """The fitness that half of all search runs reached."""
        finals = self.runs["fitness"][self.runs["kind"] != "level"]
        return float(finals.quantile(0.5, interpolation="lower"))

    @cached_property
    def levels(self) -> pd.Series:
        """The average fitness of each method that has no curve."""
        runs = self.runs[self.runs["kind"] == "level"]
        return runs.groupby("method", sort=False)["fitness"].agg(self.study.style["average"])

    def intervals(self, run: pd.Series) -> dict[str, list[float]]:
        """The 95% interval of each of a run's test metrics, for the chance in its test rows."""
        if isinstance(run["intervals"], dict):
            return run["intervals"]
        if not isinstance(run["confusion"], list):
            return {}
        # Release 0.1.0 stored none.
        counts = np.array(run["confusion"])
        return confusion_intervals(counts, counts.sum(axis=1), self.has_benign)

    def curves(self, x: str, y: str = "best") -> dict[str, list[Curve]]:
        """The runs of each search, in the study's order of methods."""
        if (x, y) not in self._curves:
            self._curves[x, y] = method_curves(self._traces, x, y)
        curves = self._curves[x, y]
        return {method: curves[method] for method in self.runs["method"] if method in curves}

    @cached_property
    def _traces(self) -> pd.DataFrame:
        traces = self.study.traces
        if traces.empty:
            return pd.DataFrame()
        traces = traces[traces["dataset"] == self.dataset]
        keys = ["method", "seed"]
        counted = pd.MultiIndex.from_frame(self.runs[keys])
        return traces[pd.MultiIndex.from_frame(traces[keys]).isin(counted)]

    def by_detector(self) -> list["Scope"]:
        """This data set through each detector that has test metrics."""
        others = (scope_of(self.study, self.dataset, name) for name in self.detectors[1:])
        return [scope for scope in (self, *others) if not scope.tested.empty]


@dataclass(repr=False)
class _Settled(Study):
    scopes: dict[tuple[Any, Any], Scope] = field(default_factory=dict, init=False)


def settled(study: Study) -> Study:
    """A copy that its holder will not change, so that each of its scopes is worked out once."""
    return _Settled(**{each.name: getattr(study, each.name) for each in fields(Study)})


def scope_of(study: Study, dataset: str | None = None, detector: str | None = None) -> Scope:
    known = study.scopes if isinstance(study, _Settled) else {}
    if (dataset, detector) not in known:
        scope = Scope(study, dataset, detector)
        known[dataset, detector] = known.setdefault((scope.dataset, scope.detector), scope)
    return known[dataset, detector]


def dataset_scopes(study: Study) -> list[Scope]:
    """A scope for each data set that has runs."""
    study = study.shown()
    names = [] if study.runs.empty else study.runs["dataset"].unique().tolist()
    return [scope_of(study, name) for name in names]


def _one_of(kind: str, name: str | None, names: list[Any]) -> Any:
    if name is None:
        return next(iter(names), None)
    if name not in names:
        raise unknown(kind, name, names)
    return name


def _complete_columns(runs: pd.DataFrame) -> pd.DataFrame:
    """The same columns and types whatever kind of study the rows came from."""
    runs = runs.reindex(columns=[*_OTHERS, *_NUMBERS]).reset_index(drop=True)
    return pd.concat(
        [runs[list(_OTHERS)].astype(object), runs[list(_NUMBERS)].astype(float)], axis=1
    )
