"""Which tables and figures a results section holds, and the value of every cell."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from metaopt.report import contents, tables
from metaopt.report.caveats import cautions
from metaopt.report.manuscript import floats
from metaopt.report.manuscript.floats import Cell, Row
from metaopt.report.plots.grids import boxes_grid, convergence_grid
from metaopt.report.plots.rendering import Plot
from metaopt.report.scope import Scope
from metaopt.report.significance import (
    by_dataset,
    is_better_high,
    lowest_first,
    paired_tests,
    ranked_scopes,
    without_gaps,
)
from metaopt.report.table_formats import MISSING, to_csv
from metaopt.report.words import capital, counted, listed, slugs, title
from metaopt.study.analysis import statistics
from metaopt.study.results import Study

_DEFAULTS = {"average": "mean", "band": "none"}
_USUAL_METRICS = ("accuracy", "precision", "recall", "f1", "fpr")
_SIGNS = {statistics.BETTER: "+", statistics.WORSE: "−"}
_TESTS = {
    "signed-rank": "Wilcoxon's signed-rank test on runs paired by seed",
    "rank-sum": "Wilcoxon's rank-sum (Mann–Whitney) test",
}
_DOCUMENT = r"""%% Written by metaopt. To compile: pdflatex results.tex
\documentclass{article}
\usepackage{graphicx}
\IfFileExists{booktabs.sty}{\usepackage{booktabs}}{}
\begin{document}
%s
\end{document}
"""


def results_section(study: Study, ours: str) -> tuple[dict[str, str], list[Plot]]:
    """The text files of paper/ by name, and the plots that they include."""
    study = study.styled(**_DEFAULTS | study.settings.get("style", {}))
    if not study.style["methods"]:
        study = study.styled(methods=list(dict.fromkeys([ours, *study.runs["method"]])))
    scopes = [scope for scope in ranked_scopes(study) if not scope.runs.empty]
    if not scopes:
        return {}, []
    writer, first = _Tables(scopes, ours), scopes[0]
    tested = next((scope for scope in scopes if not scope.tested.empty), first)
    on_test = f"test {title(tested.metric)}"
    on_test += f" ({tested.detector} detector)" * (tested.detector is not None)
    columns = {
        "fitness": ("fitness", "fitness"),
        "test": (tested.metric, on_test),
        "features": ("n_features", "number of features"),
        "time": ("seconds", "search time in seconds"),
    }
    if points := [scope.reference_point for scope in scopes if scope.reference_point]:
        shares = all(value == 1 for point in points for value in point.values())
        words = "hypervolume" + ", with every objective's reference at 1" * shares
        columns["hypervolume"] = ("hypervolume", words)
    parts = {"metrics": writer.metrics("metrics")} if len(scopes) == 1 else {}
    parts |= {name: writer.averages(name, *each) for name, each in columns.items()}
    parts["significance"] = writer.significance("significance", *columns["fitness"])
    parts["significance-test"] = writer.significance("significance-test", *columns["test"])
    for name, each in columns.items():
        parts[f"{name}-range"] = writer.extremes(f"{name}-range", *each)
    # A baseline that searches nothing lies so far off that it would flatten the boxes.
    boxed = [
        name for name in writer.headings if name not in writer.unranked & {*first.study.baselines}
    ]
    plots = [convergence_grid(scopes), boxes_grid(scopes, "fitness", boxed)]
    whole = ranked_scopes(study.unselected()) if study.settings.get("sweeps") else []
    for sweep, slug in slugs(study.settings.get("sweeps") or ()).items():
        settings = tables.sweep_settings(whole[0].study, str(sweep))
        names = {
            str(label): ", ".join(f"{key}={value}" for key, value in row.items())
            for label, row in settings.iterrows()
        }
        members = _Tables(whole, ours, names)
        parts[f"sweep-{slug}"] = members.averages(f"sweep-{slug}", "fitness", f"fitness of {sweep}")
        plots.append(contents.sweep_plot(whole, str(sweep), f"sweep-{slug}"))
    body = [floats.paragraph(text) for text in cautions(scopes)]
    body += [rf"\input{{{name}}}" for name, text in parts.items() if text]
    body += [r"\clearpage", *(floats.figure(plot.name, plot.caption) for plot in plots)]
    texts = {
        f"{name}.tex": text or "% The study has no such values.\n" for name, text in parts.items()
    }
    texts["results.tex"] = _DOCUMENT % "\n".join(body)
    texts["runs.csv"] = to_csv(tables.all_runs(whole or scopes))
    return texts, plots


class _Tables:
    """Tables of data sets by methods. Each is empty where no run has its values."""

    def __init__(
        self, scopes: Sequence[Scope], ours: str, headings: dict[str, str] | None = None
    ) -> None:
        self.scopes, self.study = scopes, scopes[0].study
        self.ours, self.style = self.study.label(ours), self.study.style
        self.names = [scope.title for scope in scopes]
        run = set(self.study.runs["method"])
        self.headings = headings or {
            name: name for name in self.study.settings["methods"] if name in run
        }
        baselines = {*self.study.baselines, *self.study.settings.get("added_baselines", ())}
        self.unranked = set() if self.style["rank_baselines"] else baselines - {self.ours}

    def averages(self, label: str, column: str, words: str) -> str:
        centre, rows = self._averages(column)
        if centre.empty:
            return ""
        ranks, about_ranks = self._ranks(centre, column)
        about = self._about_averages(column)
        if column == "fitness" and not (spent := self._values("evaluations", "max")).empty:
            about += f", of up to {int(spent.max(axis=None)):,} evaluations each"
        caption = f"{capital(words)}: {about}. The best of each row is bold. {about_ranks}"
        return floats.table(label, caption.strip(), self._headings(centre), rows, ranks)

    def metrics(self, label: str) -> str:
        """The table of a study of one data set: methods by test metrics."""
        (scope,) = self.scopes
        cells = {}
        for column in ("n_features", *dict.fromkeys([*_USUAL_METRICS, scope.metric])):
            centre, ((_, row),) = self._averages(column)
            if not centre.empty:
                cells[capital(title(column))] = dict(zip(centre.columns, row, strict=True))
        if "Accuracy" not in cells:
            return ""
        rows = [
            (self.headings[name], [each.get(name, Cell(MISSING)) for each in cells.values()])
            for name in cells["Accuracy"]
        ]
        detector = f" ({scope.detector} detector)" * (scope.detector is not None)
        about = self._about_averages("accuracy")
        caption = f"Test results on {scope.title}{detector}: {about}. Each column's best is bold."
        caption += contents.MANY_CLASSES * (len(scope.info.get("classes") or ()) > 2)
        return floats.table(label, caption, list(cells), rows, corner="Method")

    def _averages(self, column: str) -> tuple[pd.DataFrame, list[Row]]:
        """The averages, and the rows of cells that show them with their spread."""
        centre = self._values(column, self.style["average"])
        if self.style["average"] == "mean":
            spread, form = self._values(column, "std"), "{} ± {}"
        else:
            spread = self._values(column, lambda values: np.ptp(values.quantile([0.25, 0.75])))
            form = "{} ({})"
        spread = spread.reindex_like(centre).where(self._values(column, "count") > 1)
        return centre, self._rows(column, centre, spread, form, _number_format(centre, column))

    def _about_averages(self, column: str) -> str:
        counts, is_mean = self._values(column, "count"), self.style["average"] == "mean"
        fewest, most = int(counts.min(axis=None)), int(counts.max(axis=None))
        runs = f"{fewest} to " * (fewest < most) + counted(most, "run")
        what = "mean ± standard deviation" if is_mean else "median (interquartile range)"
        return f"{what} of {runs}" if most > 1 else "one run"

    def extremes(self, label: str, column: str, words: str) -> str:
        best, worst = (self._values(column, each) for each in ("min", "max"))
        if best.empty:
            return ""
        if is_better_high(column):
            best, worst = worst, best
        caption = f"{capital(words)}: best run / worst run. The best run of each row is bold."
        write = "{:.0f}".format if column == "n_features" else _number_format(best, column)
        rows = self._rows(column, best, worst, "{} / {}", write)
        return floats.table(label, caption, self._headings(best), rows)

    def significance(self, label: str, column: str, words: str) -> str:
        test, corrected = self.style["significance"], self.style["holm"]
        tests = [
            paired_tests(scope, column, self.ours, test, corrected).set_index("method")
            for scope in self.scopes
        ]
        rivals = [name for name in self.headings if any(name in each.index for each in tests)]
        if not rivals:
            return ""
        signs = pd.DataFrame(
            [{name: _SIGNS.get(o, "=") for name, o in each["outcome"].items()} for each in tests],
            columns=rivals,
        )
        p = pd.DataFrame([dict(each["p_holm" if corrected else "p"]) for each in tests])
        rows = [
            (name, [_sign(signs[rival][at], p[rival][at]) for rival in rivals])
            for at, name in enumerate(self.names)
        ]
        totals = [Cell("/".join(str((signs[r] == s).sum()) for s in "+=−")) for r in rivals]
        caption = (
            f"{capital(words)} of {self.ours} against each other method, by {_TESTS[test]}, "
            f"two-sided at {statistics.ALPHA}"
            + ", with Holm's correction within each row"
            * corrected
            + f": {self.ours} is better (+), not clearly different (=) or worse (−). "
            "In brackets is the p-value."
        )
        if any((each["outcome"] == statistics.TOO_FEW).any() for each in tests):
            caption += " Some pairs have too few runs for any difference to be significant."
        return floats.table(label, caption, rivals, rows, [("+/=/−", totals)])

    def _values(self, column: str, how: str | Callable[[pd.Series], float]) -> pd.DataFrame:
        values = by_dataset(self.scopes, column, how)
        # A baseline that searches nothing would be the quickest in every row.
        idle = self.study.baselines if column == "seconds" else ()
        present = by_dataset(self.scopes, column, "count").columns.difference(list(idle))
        return values.reindex(columns=[name for name in self.headings if name in present])

    def _headings(self, values: pd.DataFrame) -> list[str]:
        return [self.headings[name] for name in values.columns]

    def _rows(
        self,
        column: str,
        first: pd.DataFrame,
        second: pd.DataFrame,
        form: str,
        write: Callable[[float], str],
    ) -> list[Row]:
        best = lowest_first(first, column).rank(axis="columns", method="min") == 1

        def cells(at: int) -> Iterator[Cell]:
            for a, b, bold in zip(first.iloc[at], second.iloc[at], best.iloc[at], strict=True):
                text = write(a) if pd.isna(b) else form.format(write(a), write(b))
                yield Cell(MISSING if pd.isna(a) else text, bold)

        return [(name, list(cells(at))) for at, name in enumerate(self.names)]

    def _ranks(self, centre: pd.DataFrame, column: str) -> tuple[list[Row], str]:
        """The row of mean ranks, and what the caption says of it."""
        ranked = centre.drop(columns=list(self.unranked), errors="ignore")
        scores = lowest_first(without_gaps(ranked), column)
        if scores.shape[1] < 2:
            return [], ""
        ranks = scores.rank(axis="columns").mean()
        cells = [
            Cell(f"{ranks[name]:.2f}", ranks[name] == ranks.min())
            if name in ranks
            else Cell(MISSING)
            for name in centre.columns
        ]
        text = "Ranks are means over the data sets, and 1 is best."
        if test := statistics.friedman(scores):
            exact = "exact " * test.exact
            text += f" Friedman's statistic is {test.statistic:.2f} ({exact}p = {test.p:.2g})."
        if others := [self.headings[name] for name in centre.columns if name not in ranks]:
            why = "as baselines" if self.unranked >= set(others) else "as baselines or unfinished"
            text += f" Not ranked, {why}: {listed(others, 4)}."
        return [("Friedman rank", cells)], text


def _sign(sign: object, p: float) -> Cell:
    if pd.isna(p):
        return Cell(MISSING)
    return Cell(f"{sign} ({'<0.001' if p < 0.001 else f'{p:.3f}'})")


def _number_format(table: pd.DataFrame, column: str) -> Callable[[float], str]:
    """One format for a whole table, so that its digits line up."""
    values = table.to_numpy(dtype=float)
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    smallest, largest = sizes.min(initial=1), sizes.max(initial=0)
    if column == "n_features":
        return "{:.2f}".format
    if column == "seconds":
        return ("{:.2f}" if smallest >= 0.1 else "{:.3f}").format
    if column in ("fitness", "hypervolume") and (smallest < 1e-3 or largest >= 1e5):
        return "{:.2e}".format
    decimals = 5 if column == "fitness" and smallest < 0.01 else 4
    return f"{{:.{2 if largest >= 100 and smallest >= 1 else decimals}f}}".format
