"""report.html: one file, with no script and nothing to fetch."""

import base64
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2
from PIL import Image

from metaopt.report.citations import method_sources
from metaopt.report.formats import Cells
from metaopt.report.sheets import COLUMN, Sheet
from metaopt.study.results import Study

FIGURE_BYTES = 5_500_000
"""What the figures may add up to, before Base64 makes them a third larger."""
MOST_ROWS = 160
PIXELS_PER_INCH = 200


@dataclass(frozen=True)
class ShownFigure:
    sheet: Sheet
    path: str
    """Where its files are, without the extension."""
    files: dict[str, bytes]

    @property
    def wide(self) -> bool:
        return self.sheet.width > COLUMN


@dataclass(frozen=True)
class ShownTable:
    caption: str
    path: str
    cells: Cells


@dataclass
class Section:
    title: str
    figures: list[ShownFigure] = field(default_factory=list)
    tables: list[ShownTable] = field(default_factory=list)


@dataclass
class Chapter:
    """A data set, or what holds across all of them."""

    title: str
    verdicts: list[str]
    sections: list[Section]
    features: Sequence[str] = ()
    """The recommended ones."""
    info: dict[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()


def render_page(study: Study, chapters: Sequence[Chapter], summary: Section, paper: Section) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("metaopt.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["setting"] = _setting
    sections = [paper, *(section for chapter in chapters for section in chapter.sections)]
    figures = [figure for section in sections for figure in section.figures]
    return environment.get_template("page.jinja").render(
        chapters=chapters,
        summary=summary,
        paper=paper,
        citation=(study.paper or {}).get("citation"),
        settings=study.settings,
        versions=study.versions,
        sources=method_sources(study),
        images=_images(figures),
        most_rows=MOST_ROWS,
    )


def _setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _images(figures: Sequence[ShownFigure]) -> dict[str, str]:
    """Data addresses: vectors, but bitmaps for the heaviest where the page would be too large."""
    images = {figure.path: ("svg+xml", figure.files["svg"]) for figure in figures}
    excess = sum(len(content) for _, content in images.values()) - FIGURE_BYTES
    for figure in sorted(figures, key=lambda figure: -len(figure.files["svg"])):
        if excess <= 0:
            break
        bitmap = _bitmap(figure)
        if (saved := len(figure.files["svg"]) - len(bitmap)) > 0:
            images[figure.path], excess = ("png", bitmap), excess - saved
    return {
        path: f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
        for path, (kind, content) in images.items()
    }


def _bitmap(figure: ShownFigure) -> bytes:
    image, file = Image.open(io.BytesIO(figure.files["png"])).convert("RGB"), io.BytesIO()
    image.thumbnail((figure.sheet.width * PIXELS_PER_INCH, image.height))
    image.quantize(64, Image.Quantize.FASTOCTREE).save(file, "png")
    return file.getvalue()
