"""The runs' final scores: their spread, their trade-offs and their cost."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from metaopt.report.plots.style import (
    GREY,
    axes,
    legend,
    log_scale,
    look,
    looks,
    name_rows,
    require,
)
from metaopt.report.scope import TIMES, scope_of
from metaopt.report.words import capital, title
from metaopt.study.results import TEST_METRICS, Study

TIME_LABELS = {"seconds": "search", "fit_seconds": "training", "predict_seconds": "prediction"}


def plot_boxes(
    study: Study,
    figure: str = "fitness",
    *,
    dataset: str | None = None,
    detector: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A box for each method, with a dot for each run. `figure` is a column of `study.runs`."""
    runs = scope_of(study, dataset, detector).measured(figure).dropna(subset=figure)
    groups = [(str(name), each) for name, each in runs.groupby("method", sort=False)[figure]]
    require(groups, f"values of {figure}")
    ax = axes(ax, grid="x")
    draw_boxes(ax, dict(enumerate(groups)), looks(study), upright=False)
    name_rows(ax, [name for name, _ in groups])
    ax.set_xlabel(axis_label(figure))
    return ax


def draw_boxes(
    ax: Axes,
    places: Mapping[int, tuple[str, pd.Series]],
    styles: Mapping[str, dict[str, Any]],
    upright: bool,
) -> None:
    """At each place, a method's box. Upright ones have no room for a dot for each run."""
    drawn = ax.boxplot(
        [values.to_numpy() for _, values in places.values()],
        positions=list(places),
        orientation="vertical" if upright else "horizontal",
        widths=0.62,
        patch_artist=True,
        showfliers=upright,
        showcaps=False,
        manage_ticks=False,
        whiskerprops={"color": GREY, "linewidth": 0.7},
        medianprops={"color": "black", "linewidth": 0.8 if upright else 1.2},
        flierprops={"markersize": 1.8, "markerfacecolor": GREY, "markeredgewidth": 0},
    )
    for box, (place, (method, values)) in zip(drawn["boxes"], places.items(), strict=True):
        colour = styles[method]["color"]
        box.set(facecolor=to_rgba(colour, 0.7 if upright else 0.25), edgecolor=colour, lw=0.7)
        if not upright:
            offsets = np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]
            ax.plot(values, place + offsets, "o", color=colour, markersize=2.2, markeredgewidth=0)
    values = pd.concat(each for _, each in places.values())
    if scale := log_scale(values.min(), values[values > 0].min(), values.max()):
        (ax.set_yscale if upright else ax.set_xscale)(**scale)
    else:
        (ax.yaxis if upright else ax.xaxis).set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))


def plot_score_against_size(
    study: Study,
    *,
    dataset: str | None = None,
    detector: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The test score of each run against its number of features, or an extractor's components."""
    scope = scope_of(study, dataset, detector)
    runs = scope.tested.assign(size=scope.tested["components"].fillna(scope.tested["n_features"]))
    require(runs["size"].notna().any(), "subsets with test metrics")
    ax = axes(ax)
    extractors = set(runs["method"][runs["components"].notna()])
    marks = _scatter(ax, study, runs, "size", scope.metric)
    legend(ax, {f"{m} (components)" if m in extractors else m: mark for m, mark in marks.items()})
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set_xlabel("Features, or components" if extractors else "Features")
    ax.set_ylabel(axis_label(scope.metric))
    return ax


def plot_inner_against_test(
    study: Study,
    *,
    dataset: str | None = None,
    detector: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """What the search saw against what the test rows gave. On the dotted line they are equal."""
    scope = scope_of(study, dataset, detector)
    runs = scope.tested.dropna(subset="inner_score")
    require(len(runs), "inner scores with test metrics")
    ax = axes(ax)
    marks = _scatter(ax, study, runs, "inner_score", scope.metric)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    both = max(ax.get_xlim()[0], ax.get_ylim()[0]), min(ax.get_xlim()[1], ax.get_ylim()[1])
    if both[0] < both[1]:
        (marks["inner = test"],) = ax.plot(both, both, ":", color=GREY, linewidth=0.8)
    legend(ax, marks)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.ticklabel_format(useOffset=False)
    ax.set(xlabel="Inner score, on validation rows", ylabel=axis_label(scope.metric))
    return ax


def plot_times(
    study: Study,
    *,
    dataset: str | None = None,
    detector: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Median seconds to search, to train the detector, and to predict all the test rows."""
    times = scope_of(study, dataset, detector).tested.groupby("method", sort=False)[list(TIMES)]
    medians = times.median().where(lambda seconds: seconds > 0).dropna(axis=1, how="all")
    require(medians.size, "times")
    ax, marks = axes(ax), {}
    for index, (column, seconds) in enumerate(medians.items()):
        style = {**look(index), "linestyle": "", "markersize": 4.5}
        (marks[TIME_LABELS[column]],) = ax.plot(seconds, range(len(medians)), **style)
    name_rows(ax, medians.index)
    ax.set(xscale="log", xlabel="Time (s), log scale")
    decades = np.log10([medians.min(axis=None), medians.max(axis=None)])
    ax.set_xlim(10 ** np.floor(decades[0] - 0.05), 10 ** np.ceil(decades[1] + 0.05))
    ax.xaxis.set_major_locator(LogLocator(numticks=6))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    legend(ax, marks)
    return ax


def _scatter(ax: Axes, study: Study, runs: pd.DataFrame, x: str, y: str) -> dict[str, Artist]:
    styles = looks(study)
    dots = {"linestyle": "", "markersize": 4.5, "alpha": 0.8}
    return {
        method: ax.plot(rows[x], rows[y], **{**styles[method], **dots})[0]
        for method, rows in runs.groupby("method", sort=False)
    }


def axis_label(figure: str) -> str:
    if figure == "fitness":
        return "Fitness (lower is better)"
    return f"Test {title(figure)}" if figure in TEST_METRICS else capital(title(figure))
