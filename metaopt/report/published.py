"""A paper's figures beside those that a study measured, under each of its protocols."""

from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from metaopt.report.style import COLOURS, axes, legend, name_rows, require
from metaopt.report.words import capital, title
from metaopt.study.paper import AS_PUBLISHED, SOUND, Percentage
from metaopt.study.results import Study

PUBLISHED = "published"
_KEYS = ("method", "detector", "seed", "status")
_MARKS = {PUBLISHED: ("D", COLOURS[4]), AS_PUBLISHED: ("o", COLOURS[1]), SOUND: ("s", COLOURS[0])}


class Line(NamedTuple):
    """A method and a detector on one data set, whatever the protocol."""

    data: str
    method: str
    detector: str


class Lines:
    """Looks up the runs and the published figures of a study's lines."""

    def __init__(self, study: Study) -> None:
        self.study, self.paper = study, study.paper or {}
        about = {name: info["paper"] for name, info in study.datasets.items() if "paper" in info}
        self._names = {(each["title"], each["protocol"]): name for name, each in about.items()}
        self.about = {each["title"]: each for each in about.values()}
        self.protocols = [p for p in (AS_PUBLISHED, SOUND) if any(p in key for key in self._names)]
        self.published = {
            self.line(data, entry): entry
            for data, each in self.about.items()
            for entry in each["published"]
        }

    def line(self, data: str, entry: dict[str, Any]) -> Line:
        """The line that a study file's entry names on a data set."""
        first = next(iter(self.about[data]["detectors"]))
        return Line(data, entry["method"], entry.get("detector") or first)

    def planned(self, line: Line) -> dict[str, Any]:
        """The `runs` that a line is to have, and whether its training rows are `cut`."""
        return self.about[line.data]["detectors"].get(line.detector, {"runs": 1, "cut": False})

    def info(self, data: str, protocol: str = SOUND) -> dict[str, Any]:
        return self.study.datasets.get(self._names.get((data, protocol), ""), {})

    def values(self, line: Line, protocol: str, figure: str) -> pd.Series:
        """A figure for each finished run, by seed. Test figures are in percent."""
        rows = self._rows(line.data, protocol).reindex(columns=[*_KEYS, figure])
        ours = (rows["method"] == line.method) & (rows["detector"].fillna("") == line.detector)
        values = rows[ours & (rows["status"] == "complete")].set_index("seed")[figure]
        return values.dropna().astype(float) * (100 if figure in get_args(Percentage) else 1)

    def size(self, line: Line, protocol: str) -> float:
        """The median number of features, or of an extractor's components."""
        sizes = (self.values(line, protocol, name) for name in ("components", "n_features"))
        return next((each.median() for each in sizes if len(each)), np.nan)

    def shown(self) -> list[Line]:
        """The lines that have published figures, or that the paper names; failing those, all."""
        named = [*self.paper.get("proposed", ()), *self.paper.get("claims", ())]
        lines = [*self.published, *(self.line(d, entry) for d in self.about for entry in named)]
        lines = lines or [
            Line(data, *pair)
            for data in self.about
            for pair in self._rows(data, SOUND)[["method", "detector"]].drop_duplicates().to_numpy()
        ]
        measured = (line for line in lines if len(self.values(line, SOUND, "accuracy")))
        return sorted(dict.fromkeys(measured), key=lambda line: list(self.about).index(line.data))

    def names(self, line: Line) -> dict[str, str]:
        shown = self.about[line.data]["shown"]
        return {"dataset": shown, "method": line.method, "detector": line.detector}

    def _rows(self, data: str, protocol: str) -> pd.DataFrame:
        runs = self.study.runs
        return runs[runs["dataset"] == self._names.get((data, protocol))]


def published_table(study: Study) -> pd.DataFrame:
    """A row for each line: its size and leading figures, as published and under each protocol."""
    lines = Lines(study)
    rows = []
    for line in lines.shown():
        given = lines.published.get(line, {})
        row = lines.names(line) | {f"features, {PUBLISHED}": given.get("features", np.nan)}
        row |= {f"features, {each}": lines.size(line, each) for each in lines.protocols}
        for figure in lines.paper.get("figures", ()):
            figures = _side_by_side(lines, line, figure)
            row |= {f"{title(figure)}, {source}": value for source, value in figures.items()}
        rows.append(row)
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def every_published_figure(study: Study) -> pd.DataFrame:
    """A row for each figure that the paper prints, with the runs behind ours."""
    lines = Lines(study)
    return pd.DataFrame(
        lines.names(line)
        | {"figure": title(figure), **_side_by_side(lines, line, figure)}
        | {"runs": len(lines.values(line, SOUND, figure))}
        for line, given in lines.published.items()
        for figure in get_args(Percentage)
        if figure in given
    )


def _side_by_side(lines: Lines, line: Line, figure: str) -> dict[str, float]:
    measured = {each: lines.values(line, each, figure).mean() for each in lines.protocols}
    return {PUBLISHED: lines.published.get(line, {}).get(figure, np.nan), **measured}


def plot_published(study: Study, figure: str = "accuracy", *, ax: Axes | None = None) -> Axes:
    """For each line of a paper, its published figure and our mean under each protocol."""
    lines = Lines(study)
    shown = lines.shown()
    require(shown, "a paper's lines")
    table = pd.DataFrame([_side_by_side(lines, line, figure) for line in shown])
    several = len({line.detector for line in shown}) > 1
    labels: list[str] = []
    rows, headings = [], []
    for before, line in zip([None, *shown], shown, strict=False):
        if before is None or before.data != line.data:
            headings.append(len(labels))
            labels.append(lines.about[line.data]["shown"])
        rows.append(len(labels))
        labels.append(f"{line.method} + {line.detector}" if several else line.method)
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
        ax.get_yticklabels()[at].set(fontweight="bold", fontfamily="sans-serif")
    ax.set_xlabel(f"{capital(title(figure))} on the test rows, %")
    legend(ax, {str(source): mark for source, mark in marks.items()})
    return ax
