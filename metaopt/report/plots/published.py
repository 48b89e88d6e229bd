"""A paper's published results beside the measured ones."""

import pandas as pd
from matplotlib.axes import Axes

from metaopt.papers.claims import AS_PUBLISHED, SOUND
from metaopt.report.plots.style import COLOURS, axes, legend, name_rows, require
from metaopt.report.published import PUBLISHED, PaperResults, side_by_side
from metaopt.report.words import capital, title
from metaopt.study.results import Study

_MARKS = {PUBLISHED: ("D", COLOURS[4]), AS_PUBLISHED: ("o", COLOURS[1]), SOUND: ("s", COLOURS[0])}


def plot_published(study: Study, figure: str = "accuracy", *, ax: Axes | None = None) -> Axes:
    """For each method of a paper, its published value and our mean under each protocol."""
    results = PaperResults(study)
    shown = results.shown()
    require(shown, "a paper's results")
    table = pd.DataFrame([side_by_side(results, variant, figure) for variant in shown])
    several = len({variant.detector for variant in shown}) > 1
    labels: list[str] = []
    rows, headings = [], []
    for before, variant in zip([None, *shown], shown, strict=False):
        if before is None or before.data != variant.data:
            headings.append(len(labels))
            labels.append(results.about[variant.data]["shown"])
        rows.append(len(labels))
        labels.append(f"{variant.method} + {variant.detector}" if several else variant.method)
    ax = axes(ax, grid="x")
    ax.hlines(rows, table.min(axis="columns"), table.max(axis="columns"), "#CCCCCC", linewidth=0.8)
    marks = {
        source: ax.plot(values, rows, _MARKS[str(source)][0], color=_MARKS[str(source)][1])[0]
        for source, values in table.dropna(axis="columns", how="all").items()
    }
    for mark, size in zip(marks.values(), (4.5, 4, 3), strict=False):
        mark.set_markersize(size)
    name_rows(ax, labels, width=60)
    for at in headings:
        ax.get_yticklabels()[at].set_fontweight("bold")
    ax.set_xlabel(f"{capital(title(figure))} on the test rows, %")
    legend(ax, {results.called(str(source)): mark for source, mark in marks.items()})
    return ax
