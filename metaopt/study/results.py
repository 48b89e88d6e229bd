"""A study's results as DataFrames: what reports and users read."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import pandas as pd

from metaopt.core import unknown
from metaopt.study.settings.groups import Style, with_defaults
from metaopt.study.settings.style import checked_style, named_methods

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEAK = "leak"
"""The kind of the finding that says that a paper's protocol leaks."""
BASELINES = ("all-features", "untuned")
METRICS = (
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "specificity",
    "f1",
    "fpr",
    "fnr",
    "mcc",
    "auc",
)
TEST_METRICS = (*METRICS, "macro_f1", "recall_seen", "recall_unseen", "false_alarms_per_hit")


class RunKey(NamedTuple):
    dataset: str
    method: str
    seed: int


@dataclass(repr=False)
class Study:
    """Everything that a study found.

    Attributes
    ----------
    runs : DataFrame
        A row for each data set, method, seed and detector, methods in the study's order:

        - `dataset`, `method`, `seed`, `detector` (None where nothing is refitted), and
          `split`, the number of the train and test split that the run used.
        - `kind`: "search" has a curve; "level" has one fitness, as a filter does.
        - `status`: "complete", "interrupted" (the best so far, with no test metrics) or
          "failed", with the `error`.
        - `features` (source columns; None on a test function), `n_features`, `components`
          (an extractor's outputs, else None), `params` (hyperparameters, else None).
        - `fitness`, `inner_score`, `evaluations`, `distinct`, `seconds`, `stopped_by`, `notes`.
        - `front`: a multi-objective solver's Pareto front as a list of dicts, each with
          `objectives` (name to value), `features`, `params` and `knee`; else None.
        - `frontier`: in `select`, the `points` of `frontier()`, `elimination`'s beside them,
          `all_features` as such a point, the `tolerance`, and `at_chance`; else None.
        - On the test rows, where there are any: each of `METRICS`, `recall_seen`,
          `recall_unseen`, `confusion`, `roc`, `pr`, `recall_by_type`, `fit_seconds`,
          `predict_seconds`, `false_alarms_per_hit`, `intervals` (each metric's 95% interval),
          `test_distinct` (the metrics with each distinct row counted once), and `refits`, the
          metrics of each further refit with a new seed.
        - `processor_seconds`, in a paper's study whose runs have one thread each: those of
          `selection`, `training` (with any tuning) and `detection`.
    traces : DataFrame
        A row for each candidate of each "search" run: `dataset`, `method`, `seed`,
        `iteration`, `evaluation`, `seconds`, `fitness`, `best`, `size` (features chosen, or
        NaN), `status`, `cached`, and `diversity`, the mean standard deviation of the
        coordinates in that iteration.
    datasets : dict
        For each name: `rows`, `train_rows`, `test_rows`, `features` (all names), `classes`
        (name to count), `has_benign`, `synthetic`, `planted`, `set_aside`, `notes`, `findings`
        (the audit's, each with `kind`, `text` and `serious`), `citation` and `fingerprint`.
        A test function has only `features` (empty), `optimum` and, if it repeats another with its
        optimum at the centre, `centred_from`. Each has `settings`: its
        values of those that differ between the data sets.
    settings : dict
        The study file's keys, such as `name`, `metric`, `size_weight`, `model`, `budget`,
        `reference`, and `protocol` ("holdout": only the seed varies between runs; "repeated"
        and "nested": the split varies too), and `style`.
    versions : dict
        Library versions.
    paper : dict or None
        The `[paper]` table of a study that reruns one. Each data set's own `paper` has its
        `title`, `protocol`, `stand_in` and `published` figures.
    whole : Study or None
        In what `shown` gives, the study that it was taken from.
    """

    runs: pd.DataFrame
    traces: pd.DataFrame
    datasets: dict[str, dict[str, Any]] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    paper: dict[str, Any] | None = None
    whole: "Study | None" = field(default=None, kw_only=True)

    @property
    def baselines(self) -> dict[str, str]:
        """For each label that stands for "all-features" or "untuned", which of the two."""
        specs = {name: name for name in BASELINES} | (self.settings.get("labels") or {})
        return {label: spec for label, spec in specs.items() if spec in BASELINES}

    @property
    def style(self) -> dict[str, Any]:
        """Every key of the author's style, with the defaults filled in."""
        return with_defaults(Style, self.settings.get("style", {}))

    def styled(self, **style: Unpack[Style]) -> "Study":
        """The same results, which plots, tables and reports show in this style."""
        study = self.whole or self
        methods = dict.fromkeys([*study.runs.get("method", ()), *study.settings.get("methods", ())])
        # What the study has stored may name a method that has since been dropped.
        stored = study.settings.get("style", {})
        given = {key: value for key, value in style.items() if value is not None}
        known = methods | dict.fromkeys(named_methods(stored))
        merged = checked_style(stored | given, known, TEST_METRICS)
        return replace(study, settings=study.settings | {"style": merged})

    def label(self, method: str) -> str:
        """What the style calls a method."""
        return str(self.style["labels"].get(method, method))

    def shown(self) -> "Study":
        """The methods that the style picks, in its order and under its labels."""
        style, settings = self.style, self.settings
        if self.runs.empty or self.whole or not (style["methods"] or style["labels"]):
            return self
        order = {name: at for at, name in enumerate(style["methods"])}

        def part(table: pd.DataFrame) -> pd.DataFrame:
            if table.empty:
                return table
            table = table[table["method"].isin(order)] if order else table
            labels = {name: self.label(name) for name in table["method"].unique()}
            return table.assign(method=table["method"].map(labels))

        runs = self.runs.reset_index(drop=True)
        if order:
            places = {"data": pd.factorize(runs["dataset"])[0], "method": runs["method"].map(order)}
            runs = runs.loc[pd.DataFrame(places).sort_values(list(places), kind="stable").index]
        specs = settings.get("labels") or {}
        renamed = {
            "methods": [self.label(name) for name in order or settings.get("methods", ())],
            "labels": {self.label(n): specs.get(n, n) for n in (*style["labels"], *specs)},
            "added_baselines": [self.label(name) for name in settings.get("added_baselines", ())],
        }
        return replace(
            self,
            runs=part(runs).reset_index(drop=True),
            traces=part(self.traces),
            settings=settings | renamed,
            whole=self,
        )

    def unselected(self) -> "Study":
        """The study in the same style, but with every method."""
        return self.styled(methods=[]).shown()

    def plot(
        self,
        x: str | None = None,
        *,
        dataset: str | None = None,
        ax: "Axes | None" = None,
        **style: Unpack[Style],
    ) -> "Axes":
        """Draw the convergence curves of one data set; by default the first, by evaluation."""
        from metaopt.report.plots.convergence import plot_convergence

        study = self.styled(**style)
        return plot_convergence(study, x or study.style["x_axis"], dataset=dataset, ax=ax)

    def recommended(self, dataset: str | None = None) -> pd.Series | None:
        """The run to use, which is `best_run`; but None if `select` found nothing above chance."""
        run = self.best_run(dataset)
        if run is None:
            return None
        intervals = run.get("intervals") if self.settings.get("command") == "select" else None
        return None if at_chance(run, intervals) else run

    def best_run(self, dataset: str | None = None) -> pd.Series | None:
        """The best run of the best method, picked on inner fitness alone."""
        if dataset and dataset not in (names := {*self.datasets, *self.runs["dataset"]}):
            raise unknown("data set", dataset, sorted(names))
        runs = self.runs[self.runs["fitness"].notna()]
        if runs.empty:
            return None
        runs = runs[runs["dataset"] == (dataset or runs["dataset"].iloc[0])]
        if self.settings.get("command") in ("select", "tune"):  # the others are baselines
            runs = runs[runs["method"] == self.runs["method"].iloc[0]]
        # The baselines are there to be compared with, and may break the user's constraints.
        chosen = runs[~runs["method"].isin(self.baselines)]
        runs = runs if chosen.empty else chosen
        if runs.empty:
            return None
        method = runs.groupby("method", sort=False, observed=True)["fitness"].median().idxmin()
        runs = runs[runs["method"] == method]
        return runs.loc[runs["fitness"].idxmin()]

    def frontier(self, dataset: str | None = None) -> pd.DataFrame:
        """The best subset of each size that `select` found, with its score and its cost."""
        found = frontier_of(self.best_run(dataset))
        columns = ["features", "inner_score", "cost_share"]
        return pd.DataFrame(found and found["points"], columns=columns)

    def only(self, keys: Collection[tuple[str, str, int]]) -> "Study":
        """The part of the study with these `(dataset, method, seed)` runs."""

        def part(table: pd.DataFrame) -> pd.DataFrame:
            index = pd.MultiIndex.from_frame(table[["dataset", "method", "seed"]])
            return table[index.isin(list(keys))].reset_index(drop=True)

        runs = part(self.runs)
        whole = len(runs) == len(self.runs)
        return self if whole else replace(self, runs=runs, traces=part(self.traces))

    def overview(self) -> pd.DataFrame:
        """The median of the main metrics for each data set, method and detector."""
        figures = ["n_features", "fitness", "accuracy", "balanced_accuracy", "f1", "fpr", "seconds"]
        groups = [name for name in ("dataset", "method", "detector") if name in self.runs]
        runs = self.runs.reindex(columns=groups + figures).astype(dict.fromkeys(figures, float))
        medians = runs.groupby(groups, sort=False, dropna=False, observed=True).median()
        return medians.dropna(axis="columns", how="all")

    def __repr__(self) -> str:
        return self.overview().to_string(float_format="{:.4g}".format)

    def _repr_html_(self) -> str:
        return self.overview().to_html(float_format="{:.4g}".format)


def frontier_of(run: pd.Series | None) -> dict[str, Any] | None:
    found = None if run is None else run.get("frontier")
    return found if isinstance(found, dict) else None


def at_chance(run: pd.Series, intervals: Any) -> bool:
    """By the run's frontier; without one, by the `intervals` of its test metrics, if given."""
    if found := frontier_of(run):
        return found["at_chance"]
    interval = intervals.get("mcc") if isinstance(intervals, dict) else None
    return bool(interval and interval[0] <= 0)


def notes_of(runs: pd.DataFrame) -> list[str]:
    """Each note of these runs once, after the methods that it concerns, unless that is all."""
    notes = runs[["method", "notes"]].explode("notes").dropna().drop_duplicates()
    return [
        f"{note}" if len(methods) == runs["method"].nunique() else f"{', '.join(methods)}: {note}"
        for note, methods in notes.groupby("notes", sort=False)["method"]
    ]
