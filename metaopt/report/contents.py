"""Which plots and tables a report holds, in what order, and their captions."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from metaopt.report import tables
from metaopt.report.opening import CaptionedTable, paper_tables
from metaopt.report.plots.convergence import draw_panels, plot_convergence
from metaopt.report.plots.dynamics import plot_diversity, plot_target_share
from metaopt.report.plots.frontier import plot_frontier
from metaopt.report.plots.grids import convergence_grid, curves_caption, grid
from metaopt.report.plots.heatmaps import (
    MOST_ROWS,
    draw_confusion,
    plot_chosen_features,
    plot_type_recall,
)
from metaopt.report.plots.pareto import plot_fronts
from metaopt.report.plots.published import plot_published
from metaopt.report.plots.ranks import plot_critical_difference
from metaopt.report.plots.rendering import COLUMN, LETTER, PAGE, Plot
from metaopt.report.plots.roc import plot_precision_recall, plot_roc
from metaopt.report.plots.scores import (
    plot_boxes,
    plot_inner_against_test,
    plot_score_against_size,
    plot_times,
)
from metaopt.report.plots.style import as_label, axes
from metaopt.report.plots.sweeps import draw_sweep
from metaopt.report.published import every_published_metric
from metaopt.report.scope import TIMES, Scope
from metaopt.report.significance import by_dataset, paired_tests, rank_methods, ranked_scopes
from metaopt.report.words import capital, listed, number, slugs, title
from metaopt.study.analysis.centre_bias import centre_bias
from metaopt.study.analysis.statistics import BETTER, WORSE
from metaopt.study.results import TEST_METRICS, Study

ROW = 0.17
"""Inches for each named row of a plot."""
MOST_STACKED = 2
"""With more data sets than this, the opening figure is a grid."""
_BEST_RUN = "each method's best run on inner fitness"
_DETECTED = "The median share of each attack type's rows that raised any alarm"
MANY_CLASSES = (
    " With more than two classes, the accuracies, macro F1 and MCC judge the exact class. The"
    " others judge attack against benign, or are means over the classes where none is benign."
)


Item = Plot | CaptionedTable


def opening_plot(scopes: Sequence[Scope]) -> Plot:
    """The frontier of a `select`, and otherwise the curves."""
    if len(scopes) != 1 or scopes[0].runs.empty or not scopes[0].frontier:
        return convergence_plot(scopes)
    (scope,) = scopes
    caption = (
        f"The best subset of each size, by the detector's {title(scope.inner_metric)} on folds of "
        "the training rows. Elimination drops the columns with the least gain in a booster."
    )
    draw = _on_one_axes(plot_frontier, scope.study, dataset=scope.dataset)
    return Plot("frontier", caption, draw, 0.7 * PAGE, 2.6)


def convergence_plot(scopes: Sequence[Scope]) -> Plot:
    """By iteration and by evaluation, side by side; for many data sets, a grid."""
    if len(scopes) > MOST_STACKED:
        return convergence_grid(scopes)
    by_iteration = any(scope.curves("iteration") for scope in scopes)
    xs = ["iteration", "evaluation"] if by_iteration else ["evaluation"]

    def draw(panels: list[Axes]) -> None:
        for index, scope in enumerate(scopes):
            row = [axes(ax) for ax in panels[index * len(xs) :][: len(xs)]]
            if not scope.runs.empty:
                draw_panels(scope, dict(zip(xs, row, strict=True)))
            for ax in row[1:]:
                ax.tick_params(axis="y", which="both", labelleft=False)
            if len(scopes) > 1 or scope.info.get("synthetic"):
                row[0].set_title(as_label(scope.title), loc="left")

    caption = curves_caption(scopes, xs) if scopes else ""
    rows = max(len(scopes), 1)
    return Plot("convergence", caption, draw, PAGE, 2.4 * rows, (rows, len(xs)))


def sweep_plot(scopes: Sequence[Scope], sweep: str, name: str) -> Plot:
    style, settings = scopes[0].study.style, tables.sweep_settings(scopes[0].study, sweep)
    label = f"{capital(style['average'])} fitness (lower is better)"
    caption = f"{label} of {sweep}, by {' and '.join(settings.columns)}."
    bars = {"quartiles": "the quartiles", "sd": "one standard deviation", "range": "all runs"}
    if len(settings.columns) > 1:
        label = as_label(", ".join(settings.columns[:-1]))
    elif style["band"] in bars:
        caption += f" The bars span {bars[style['band']]}."
    small = len(scopes) > 2
    return grid(name, caption, scopes, lambda each, ax: draw_sweep(each, sweep, ax, small), label)


def sweep_items(study: Study) -> Iterator[Item]:
    """Each sweep is shown whole, whichever methods the style picks."""
    sweeps = slugs(study.settings.get("sweeps") or ())
    scopes = ranked_scopes(study.unselected()) if sweeps else []
    for sweep, slug in sweeps.items() if scopes else ():
        yield sweep_plot(scopes, str(sweep), f"sweep-{slug}")
        caption = f"Final fitness of {sweep}, for each of its settings."
        yield CaptionedTable(f"sweep-{slug}", caption, tables.sweep_table(scopes, str(sweep)))


def paper_items(study: Study) -> Iterator[Item]:
    published, *others = paper_tables(study)
    if not published.frame.empty:
        caption = "Test accuracy as published, and our mean under each protocol."
        rows = len(published.frame) + published.frame["dataset"].nunique()
        draw = _on_one_axes(plot_published, study)
        yield Plot("published", caption, draw, PAGE, 0.6 + 0.14 * rows)
    yield from (published, *others)
    caption = "Every metric that the paper prints, beside our means."
    yield CaptionedTable("published-all", caption, every_published_metric(study))


def summary_items(study: Study) -> Iterator[Item]:
    """summary.csv, as two tables that are narrow enough to read."""
    table = tables.summary_table(study)
    varying = [name for name in ("dataset", "detector") if table[name].nunique() > 1]
    keys = [name for name in ("dataset", "method", "detector") if name in [*varying, "method"]]
    on_test = [name for name in TEST_METRICS if name in table]
    others = table.columns.drop(["dataset", "method", "detector", *on_test])
    yield CaptionedTable("summary", "Medians over the runs.", table[[*keys, *others]])
    if on_test:
        caption = "Medians on the test rows, from the detector refitted on each choice."
        if any(len(info.get("classes") or ()) > 2 for info in study.datasets.values()):
            caption += MANY_CLASSES
        yield CaptionedTable("summary-test", caption, table[[*keys, *on_test]])


def across_datasets(study: Study, scopes: Sequence[Scope]) -> Iterator[Item]:
    average = study.style["average"]
    values = by_dataset(scopes, "fitness", average).set_axis([scope.title for scope in scopes])
    caption = f"The {average} fitness on each data set."
    yield CaptionedTable("fitness-by-data-set", caption, _with_index(values, "dataset"))
    caption = "Centre bias: the median result with the optimum at the centre, and shifted from it."
    yield CaptionedTable("centre-bias", caption, centre_bias(study))
    for metric in ("fitness", scopes[0].metric):
        ranking = rank_methods(study, metric)
        if ranking is None:
            continue
        words = "fitness" if metric == "fitness" else f"test {title(metric)}"
        if metric != "fitness" and len(scopes[0].detectors) > 1:
            words += f" with {scopes[0].detector}"
        suffix = "fitness" if metric == "fitness" else "test"
        yield Plot(
            f"critical-difference-{suffix}",
            f"Critical-difference diagram, from each data set's {average} {words}.",
            _on_one_axes(plot_critical_difference, study, metric),
            PAGE,
            1.1 + 0.085 * len(ranking.mean_ranks) + 0.07 * len(ranking.groups()),
        )
        pairs = pd.concat([ranking.mean_ranks.rename("mean rank"), ranking.pairwise_p], axis=1)
        caption = f"Mean ranks by {words}, and the p-value of Nemenyi's test for each pair."
        yield CaptionedTable(f"ranks-{suffix}", caption, _with_index(pairs, "method"))


def search_items(scope: Scope, reference: str) -> Iterator[Item]:
    def captioned(name: str, caption: str, plot: Callable[..., Axes], **size: Any) -> Plot:
        return Plot(name, caption, _on_one_axes(plot, scope.study, dataset=scope.dataset), **size)

    if scope.runs.empty:
        return
    repeated, searches = scope.is_repeated, scope.curves("evaluation")
    yield convergence_plot([scope])
    if scope.curves("seconds"):
        yield Plot(
            "convergence-time",
            "Best fitness so far, by the search's own time.",
            _on_one_axes(plot_convergence, scope.study, "seconds", dataset=scope.dataset),
        )
    if searches and repeated:
        caption = "The share of runs at the target: the fitness that half of all searches reached."
        yield captioned("target", caption, plot_target_share)
    if scope.curves("evaluation", "diversity"):
        caption = "Diversity: the mean standard deviation of the coordinates in each iteration."
        yield captioned("diversity", caption, plot_diversity)
    if repeated:
        caption = "Final fitness. Boxes span the quartiles, and each dot is a run."
        yield captioned("fitness-boxes", caption, plot_boxes, height=_rows_height(scope.runs))
    if tables.fronts(scope):
        yield captioned("pareto", f"The Pareto front of {_BEST_RUN}, with its knee.", plot_fronts)
        yield CaptionedTable(
            "pareto", "The points of the Pareto fronts.", tables.front_points(scope)
        )
        point = listed(f"{title(name)} {number(at)}" for name, at in scope.reference_point.items())
        caption = f"The hypervolume of the runs' fronts, up to the point {point}. Higher is better."
        yield CaptionedTable("hypervolume", caption, tables.spread(scope.runs, "hypervolume"))
        if repeated:
            yield _significance(scope, "hypervolume", reference)
    if repeated:
        yield _significance(scope, "fitness", reference)
        caption = "Final fitness: the median over the runs."
        yield CaptionedTable("fitness", caption, tables.spread(scope.runs, "fitness"))
    if len(searches) > 1 or repeated:
        yield CaptionedTable(
            "speed",
            "Evaluations to reach the target: the median, given when over half of the runs reach "
            "it, and all evaluations spent for each success. The area under the curve is the mean "
            "best fitness over the evaluations, so lower is better.",
            tables.search_speed(scope),
        )
    yield CaptionedTable(
        "iterations", "Median best fitness by iteration.", tables.checkpoints(scope)
    )


def feature_items(scope: Scope) -> Iterator[Item]:
    frequency = tables.feature_frequency(scope)
    if sum(map(len, scope.chosen.values())) > 1:
        yield Plot(
            "features",
            "How often each method chose each feature. Methods that take every column, as "
            "extractors do, are left out.",
            _on_one_axes(plot_chosen_features, scope.study, dataset=scope.dataset),
            **_grid_size(frequency),
        )
    yield CaptionedTable(
        "stability",
        "Nogueira's stability, with its 95% confidence interval: 1 is the same subset in every "
        "run, as a filter gives on one split, and 0 is chance. The consensus is the features that "
        "most runs chose; it has not been scored as a subset.",
        tables.stability(scope),
    )
    caption = "Synthetic data: the median number of each kind of planted column that was chosen."
    yield CaptionedTable("planted", caption, tables.planted_found(scope))
    caption = "The share of runs that chose each feature."
    yield CaptionedTable("features", caption, _with_index(frequency, "feature"))


def detector_items(scope: Scope, reference: str) -> Iterator[Item]:
    def captioned(
        name: str, caption: str, plot: Callable[..., Axes], *args: str, **size: Any
    ) -> Plot:
        where = {"dataset": scope.dataset, "detector": scope.detector}
        return Plot(name, caption, _on_one_axes(plot, scope.study, *args, **where), **size)

    tested, metric, repeated = scope.tested, title(scope.metric), scope.is_repeated
    if repeated:
        caption = f"Test {metric}. Boxes span the quartiles, and each dot is a run."
        yield captioned(
            "test-boxes", caption, plot_boxes, scope.metric, height=_rows_height(tested)
        )
    if len(tested) > 2 and tested["n_features"].nunique() > 1:
        caption = f"Test {metric} against the size of the subset, for each run."
        yield captioned("score-size", caption, plot_score_against_size)
    if len(tested) > 2 and tested["inner_score"].notna().any():
        caption = f"The score that guided the choice against test {metric}, for each run."
        yield captioned("inner-test", caption, plot_inner_against_test)
    if (tested[list(TIMES)] > 0).any(axis=None):
        caption = "Median time to search, to train the detector, and to predict all test rows."
        yield captioned("times", caption, plot_times, height=_rows_height(tested))
    if scope.best_tested["roc"].notna().any():
        yield captioned("roc", f"ROC curve of {_BEST_RUN}.", plot_roc)
        caption = f"Precision-recall curve of {_BEST_RUN}."
        yield captioned("precision-recall", caption, plot_precision_recall)
    yield from _confusion_plots(scope)
    types = tables.type_recall(scope) if scope.has_benign else pd.DataFrame()
    if len(types) > 1:
        caption = f"{_DETECTED}."
        yield captioned("attack-types", caption, plot_type_recall, **_grid_size(types.iloc[:, 2:]))
    if repeated:
        yield _significance(scope, scope.metric, reference)
        caption = "Every test metric: the median over the runs."
        yield CaptionedTable("test", caption, tables.spread_on_test(scope))
    caption = (
        f"The test metrics of {_BEST_RUN}. Low and high bound a 95% interval, which allows for "
        "the number of test rows and for copies among them. Where there are copies, the last "
        "column counts each distinct row once."
    )
    yield CaptionedTable("intervals", caption, tables.metric_intervals(scope))
    caption = "Test metrics over several fits of the detector with different seeds."
    yield CaptionedTable("refits", caption, tables.refit_spread(scope))
    caption = f"Each class against the rest, in {_BEST_RUN}."
    yield CaptionedTable("classes", caption, tables.class_metrics(scope))
    caption = f"{_DETECTED}, and whether the training rows had that type."
    yield CaptionedTable("attack-types", caption, _with_index(types, "attack type"))
    yield CaptionedTable(
        "confusion", f"The confusion matrix of {_BEST_RUN}.", tables.confusions(scope)
    )


def _confusion_plots(scope: Scope) -> Iterator[Plot]:
    pair = (scope.recommended, scope.baseline)
    runs = [run for run in pair if run is not None and isinstance(run["confusion"], list)]
    if not runs:
        return
    classes = len(runs[0]["confusion"])
    yield Plot(
        "confusion",
        f"Confusion on the test rows, shaded by share of the true class: "
        f"{' and '.join(run['method'] for run in runs)}.",
        lambda panels: [draw_confusion(scope, *each) for each in zip(runs, panels, strict=True)],
        PAGE if classes > 2 and len(runs) > 1 else COLUMN,
        1.7 if classes == 2 else min(2.2 + 0.11 * classes, 7),
        (1, len(runs)),
    )


def _significance(scope: Scope, metric: str, reference: str) -> CaptionedTable:
    on_test = metric in TEST_METRICS
    words = f"test {title(metric)}" if on_test else metric
    tests = paired_tests(scope, metric, reference)
    named = {outcome: f"{reference} is {outcome}" for outcome in (BETTER, WORSE)}
    return CaptionedTable(
        f"significance-{'test' if on_test else metric}",
        f"{capital(words)} of {reference} against each other method: paired Wilcoxon tests with "
        f"Holm's correction. Wins and effect sizes speak for {reference}. The "
        f"difference is the median of its value minus the other's.",
        tests.replace({"outcome": named}),
    )


def _on_one_axes(
    plot: Callable[..., Axes], *args: object, **options: object
) -> Callable[[list[Axes]], Axes]:
    return lambda panels: plot(*args, **options, ax=panels[0])


def _rows_height(runs: pd.DataFrame) -> float:
    return max(0.55 + ROW * runs["method"].nunique(), 1.3)


def _grid_size(shares: pd.DataFrame) -> dict[str, Any]:
    """Room for a heat map's cells, the names on two sides of them, and its colour bar."""
    rows = shares.index[:MOST_ROWS]
    left, below = (LETTER * min(max(map(len, names)), 30) for names in (rows, shares.columns))
    width = 1.0 + left + 0.12 * len(shares.columns)
    height = 0.35 + below + max(0.125 * len(rows), 1.6)
    return {"width": COLUMN if width <= COLUMN else PAGE, "height": height}


def _with_index(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table.reset_index(names=name, allow_duplicates=True)
