"""Writes a study's report: the page, and every plot and table as files."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Unpack

from metaopt.core import InputError, Workers
from metaopt.core.files import replace_file
from metaopt.core.parallel.parcels import Parcel
from metaopt.core.parallel.workers import count_jobs
from metaopt.report import contents
from metaopt.report.caveats import caveats
from metaopt.report.contents import Item
from metaopt.report.manuscript.section import results_section
from metaopt.report.opening import CaptionedTable, opening_table
from metaopt.report.page import Chapter, Page, Section, ShownPlot, ShownTable, render_page
from metaopt.report.plots.rendering import COLUMN, FORMATS, Plot, render
from metaopt.report.scope import Scope, dataset_scopes, settled
from metaopt.report.significance import reference_method
from metaopt.report.table_formats import readable, to_csv, to_latex, to_markdown
from metaopt.report.tables import all_runs, every_run, summary_table
from metaopt.report.verdict import answer, dataset_verdicts, overall_verdicts
from metaopt.report.words import slugs
from metaopt.study.analysis.curves import turning_points
from metaopt.study.results import Study, notes_of
from metaopt.study.settings.checking import checked
from metaopt.study.settings.groups import Style

MANIFEST = ".report-files"
PAPER_STYLE = "paper/style.json"
# Four data sets have as many. With fewer, starting the processes costs what they would save.
_SECTIONS_WORTH_PROCESSES = 20


def write_report(
    study: Study,
    folder: str | Path,
    reference: str | None = None,
    *,
    jobs: int | None = None,
    **style: Unpack[Style],
) -> Path:
    """Write report.html, convergence.png/.svg/.pdf, summary.csv, figures/ and tables/.

    The other methods are tested against `reference`: by default the study's, or else its first
    method. With `ours`, paper/ is written too. A large report is drawn on `jobs` cores, by
    default all. Returns the path of the page.
    """
    study, folder = _for_plots(study).styled(**style), Path(folder)
    report = _Report(study, reference or style.get("ours"))
    page = report.page(jobs)
    report.results_section(_as_in_paper(settled(study), folder))
    replace_report(folder, {**report.files, "report.html": _encoded(render_page(study, page))})
    return folder / "report.html"


def _as_in_paper(study: Study, folder: Path) -> Study:
    """Without `ours`, a paper/ that is there is kept up to date in the style that it has."""
    path = folder / PAPER_STYLE
    if study.style["ours"] or not path.exists():
        return study
    try:
        earlier = checked(Style, json.loads(path.read_bytes()), "style")
    except ValueError:
        raise InputError(f"{path} is damaged. Delete it, or give --ours.") from None
    style = earlier | study.settings["style"]
    if style.get("methods") and style.get("ours") not in style["methods"]:
        style["methods"] = earlier.get("methods", [])
    return replace(study, settings=study.settings | {"style": style})


def write_convergence(study: Study, folder: str | Path) -> Path:
    """Write convergence.png alone, as a study does while it runs. Returns its path."""
    path = Path(folder) / "convergence.png"
    plot = contents.convergence_plot(dataset_scopes(_for_plots(study)))
    replace_file(path, render(plot, ["png"])["png"])
    return path


class _Part(NamedTuple):
    """A section that is still to be made. The affixes go around its files' names."""

    title: str
    items: Callable[[], Iterable[Item]]
    prefix: str = ""
    suffix: str = ""


class _Report:
    """Renders the sections of a report, and gathers their files by relative path.

    Each worker process makes its own from the same study, and renders some of the sections.
    """

    def __init__(self, study: Study, reference: str | None) -> None:
        self.arguments, self.whole = (study, reference), settled(study)
        self.study = self.whole.shown()
        self.scopes = dataset_scopes(self.study)
        self.reference = reference_method(self.study, reference)
        self.files: dict[str, bytes] = {}
        self.methods = frozenset(map(str, self.study.runs.get("method", ())))
        self.leading = contents.opening_plot(self.scopes)
        self.groups = [self._study_parts(), *map(self._dataset_parts, self.scopes)]

    def page(self, jobs: int | None) -> Page:
        study, scopes, reference = self.study, self.scopes, self.reference
        made = self._sections(count_jobs(jobs))
        self.files |= {name: data for each in made for name, data in each.files.items()}
        in_order = iter(made)
        (first, *sections), *chapters = ([next(in_order) for _ in each] for each in self.groups)
        self.files["summary.csv"] = _encoded(to_csv(summary_table(study)))
        if len(scopes) > 1:
            self.files["tables/runs.csv"] = _encoded(to_csv(all_runs(scopes)))
        self.files |= {f"convergence.{k}": self.files[f"figures/convergence.{k}"] for k in FORMATS}
        return Page(
            answer(study, scopes, reference),
            first,
            overall_verdicts(study),
            caveats(scopes, reference),
            sections,
            [self._chapter(*each) for each in zip(scopes, chapters, strict=True)],
        )

    def section(self, group: int, at: int) -> Section:
        part = self.groups[group][at]
        section = Section(part.title)
        for item in part.items():
            name = f"{part.prefix}{item.name}{part.suffix}"
            if isinstance(item, Plot):
                if name != self.leading.name or item is self.leading:  # the opening shows that
                    section.plots.append(_plot(item, name))
            elif not item.frame.empty:
                section.tables.append(self._table(item, name))
        return section

    def results_section(self, study: Study) -> None:
        if (ours := study.style["ours"]) not in set(study.runs.get("method", ())):
            return
        texts, plots = results_section(study, ours)
        self.files |= {f"paper/{name}": _encoded(text) for name, text in texts.items()}
        self.files |= {f"paper/{plot.name}.pdf": render(plot, ["pdf"])["pdf"] for plot in plots}
        self.files[PAPER_STYLE] = json.dumps(study.settings["style"]).encode()

    def _sections(self, cores: int) -> list[Section]:
        places = [(group, at) for group, each in enumerate(self.groups) for at in range(len(each))]
        if cores == 1 or len(places) < _SECTIONS_WORTH_PROCESSES:
            return [self.section(*place) for place in places]
        parcel = Parcel(_Report, *self.arguments)
        with Workers(min(cores, len(places) // 2)) as workers:  # half are only tables, or a plot
            workers.processes.start(workers.jobs - 1, parcel)
            # Matplotlib's settings are global, so this process draws one section at a time.
            run = partial(
                workers.processes.run, parcel, _Report.section, most_here=1, starts_more=False
            )
            return workers.map(lambda at: run(*at, here=partial(self.section, *at)), places)

    def _study_parts(self) -> list[_Part]:
        whole, study, scopes = self.whole, self.study, self.scopes
        parts = [_Part("", lambda: [self.leading, opening_table(study, scopes, self.reference)])]
        if scopes and whole.paper:  # its claims use the methods' own names
            beside = partial(contents.paper_items, whole.styled(methods=[], labels={}))
            parts.append(_Part("Published and measured", beside))
        if len(scopes) > 1:
            parts.append(_Part("Ranks", partial(contents.across_datasets, study, scopes)))
        parts.append(_Part("Sweeps", partial(contents.sweep_items, whole)))
        return [*parts, _Part("Summary", partial(contents.summary_items, study))]

    def _dataset_parts(self, scope: Scope) -> list[_Part]:
        folder = slugs(each.dataset for each in self.scopes)[scope.dataset]
        prefix = f"{folder}/" * (len(self.scopes) > 1)
        parts = [
            _Part("Search", partial(contents.search_items, scope, self.reference), prefix),
            _Part("Features", partial(contents.feature_items, scope), prefix),
        ]
        suffixes = slugs(scope.detectors) if len(scope.detectors) > 1 else {}
        for seen in scope.by_detector():
            items = partial(contents.detector_items, seen, self.reference)
            suffix = f"-{suffixes[seen.detector]}" if suffixes else ""
            heading = f"Test rows: {seen.detector}" if seen.detector else "Test rows"
            parts.append(_Part(heading, items, prefix, suffix))
        runs = _Part(
            "Runs", lambda: [CaptionedTable("runs", "Every run.", every_run(scope))], prefix
        )
        return [*parts, runs]

    def _chapter(self, scope: Scope, sections: list[Section]) -> Chapter:
        run = scope.recommended
        is_subset = run is not None and run["method"] in scope.chosen and not scope.is_at_chance
        return Chapter(
            scope.title,
            dataset_verdicts(scope, self.reference),
            sections,
            features=run["features"] if run is not None and is_subset else (),
            info=scope.info,
            notes=notes_of(scope.rows),
        )

    def _table(self, table: CaptionedTable, name: str) -> ShownTable:
        cells = readable(table.frame, self.methods)
        texts = {"csv": to_csv(table.frame), "md": to_markdown(cells), "tex": to_latex(cells)}
        files = {kind: _encoded(text) for kind, text in texts.items()}
        return ShownTable(table.caption, f"tables/{name}", cells, files)


def _plot(plot: Plot, name: str) -> ShownPlot:
    return ShownPlot(plot.caption, plot.width > COLUMN, f"figures/{name}", render(plot))


def _for_plots(study: Study) -> Study:
    study = study.whole or study
    return replace(study, traces=turning_points(study.traces))


def _encoded(text: str) -> bytes:
    # A file name that is not valid Unicode reaches Python as lone surrogates.
    return text.encode(errors="replace")


def replace_report(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files, and remove those of an earlier report that are not among them.

    Only what the manifest lists is ever removed, so the user's own files in the folder are safe.
    """
    manifest = folder / MANIFEST
    earlier = manifest.read_text("utf-8", "replace").splitlines() if manifest.exists() else []
    for name, content in files.items():
        replace_file(folder / name, content)
    for name in set(earlier).difference(files):
        if re.fullmatch(r"(figures|tables|paper)/([a-z0-9-]+/)?[a-z0-9-]+\.[a-z]+", name):
            (folder / name).unlink(missing_ok=True)
    replace_file(manifest, "\n".join(files).encode())
