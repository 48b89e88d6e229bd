"""Plots at a journal's column width, and their PNG, SVG and PDF files."""

import io
import re
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

COLUMN, PAGE = 3.5, 7.16
"""Inches across one column, and across two."""
DPI = 300
LETTER, LEGEND_ROW, LEGEND_SAMPLE = 0.056, 0.135, 0.44

_PAPER = {
    # STIX matches a paper's Times, and goes into a PDF in a third of the time of DejaVu Sans.
    "font.family": ["serif", "DejaVu Sans"],
    "font.serif": ["STIXGeneral", "Times New Roman", "Times"],
    "mathtext.fontset": "stix",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1,
    "axes.titlepad": 4,
    "text.hinting": "no_hinting",
    "axes.linewidth": 0.6,
    "axes.edgecolor": "#444444",
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "legend.fontsize": 8,
    "axes.formatter.useoffset": False,
    # Journals refuse matplotlib's default Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "metaopt",
}
# Without dates, the same study gives the same bytes.
_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_type": zlib.Z_RLE}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}
FORMATS = tuple(_OPTIONS)
# A hundredth of a point is finer than any print, and the page holds every SVG.
_PATH_STEP = re.compile(rb"^L (-?\d+\.\d\d)\d* (-?\d+\.\d\d)\d*", re.MULTILINE)
# A browser without STIX or Times New Roman has DejaVu Serif, whose wider text would be cut off.
_NARROWED_SERIF = b'@font-face{font-family:Times;src:local("DejaVu Serif");size-adjust:80%}'


@dataclass(frozen=True)
class Plot:
    """One plot of a report. `draw` takes its grid of axes, row by row."""

    name: str
    caption: str
    draw: Callable[[list[Axes]], object]
    width: float = COLUMN
    height: float = 2.5
    """Without the legend, which goes below."""
    grid: tuple[int, int] = (1, 1)


def render(plot: Plot, formats: Sequence[str] = FORMATS) -> dict[str, bytes]:
    """The plot in each format."""
    with _paper_style():
        layout = ConstrainedLayoutEngine(wspace=0.05)
        figure = Figure((plot.width, plot.height), layout=layout)
        FigureCanvasAgg(figure)
        panels = figure.subplots(*plot.grid, squeeze=False).ravel().tolist()
        for ax in panels:
            ax.locator_params(nbins=6)  # ticks are most of what a plot costs to draw
        plot.draw(panels)
        _move_legends_below(figure, panels)
        # Laying out is the slow part, so it is done once for all formats.
        layout.execute(figure)
        figure.set_layout_engine(None)
        for ax in panels:
            _pin_labels(ax)
        files = {}
        for extension in formats:
            file = io.BytesIO()
            figure.savefig(file, format=extension, dpi=DPI, **_OPTIONS[extension])
            files[extension] = file.getvalue()
    if "svg" in files:
        svg = _PATH_STEP.sub(rb"L \1 \2", files["svg"])
        files["svg"] = svg.replace(b"</style>", _NARROWED_SERIF + b"</style>", 1)
    return files


def _pin_labels(ax: Axes) -> None:
    """Keep the axis labels where they are, or each format would measure every tick again."""
    for axis in (ax.xaxis, ax.yaxis):
        if axis.label.get_text():
            axis.get_tightbbox()
        place = axis.label.get_transform().transform(axis.label.get_position())
        axis.set_label_coords(*ax.transAxes.inverted().transform(place))


@contextmanager
def _paper_style() -> Iterator[None]:
    with style.context(["default", _PAPER]), warnings.catch_warnings():
        # A character that the font lacks is kept in the SVG, which the reader's own fonts draw.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def _move_legends_below(figure: Figure, panels: Sequence[Axes]) -> None:
    entries: dict[str, Any] = {}
    for legend in filter(None, (ax.get_legend() for ax in panels)):
        labels = (text.get_text() for text in legend.get_texts())
        entries.update(zip(labels, legend.legend_handles, strict=True))
        legend.remove()
    if not entries:
        return
    width, height = figure.get_size_inches()
    fitting = max(1, int(width / (LEGEND_SAMPLE + LETTER * max(map(len, entries)))))
    rows = -(-len(entries) // fitting)
    figure.set_size_inches(width, height + 0.1 + LEGEND_ROW * rows)
    figure.legend(
        handles=entries.values(),
        labels=list(entries),
        loc="outside lower center",
        ncols=-(-len(entries) // rows),
        frameon=False,
        handlelength=2.8,
        handletextpad=0.5,
        columnspacing=1.2,
        labelspacing=0.35,
    )
