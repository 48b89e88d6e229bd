"""LaTeX floats that fit the page, in one column or two."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from metaopt.report.table_formats import RULES, latex_text

# Points at \footnotesize. The widest block shrinks by a quarter in `article`, and not in IEEEtran.
WIDE, WIDEST, LETTER, GAP = 380, 470, 4.0, 6
MOST_LINES = 46
LONGEST_WORD = 30
NAME_LINE = 16


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False


Row = tuple[str, Sequence[Cell]]


def table(
    label: str,
    caption: str,
    headings: Sequence[str],
    rows: Sequence[Row],
    footer: Sequence[Row] = (),
    corner: str = "Data set",
) -> str:
    """A table with a column for each heading, cut into as many blocks and floats as it needs."""
    # Narrow blocks are printed larger, but a table in one piece matters more.
    layouts = (_floats(_blocks(corner, headings, rows, footer, width)) for width in (WIDE, WIDEST))
    floats = min(layouts, key=lambda each: (len(each), len(each[0]) > 1))
    first = rf"{_caption(caption)}\label{{tab:{label}}}"
    later = r"\addtocounter{table}{-1}\caption[]{Continued.}"
    return "".join(
        "\\begin{table*}[!tp]\n"
        f"{later if index else first}\n"
        f"\\centering\\footnotesize\\setlength{{\\tabcolsep}}{{{GAP / 2:g}pt}}\\smallskip\n"
        "\\renewcommand{\\arraystretch}{1.08}\n"
        f"{RULES}\n" + "\n\\par\\medskip\n".join(blocks) + "\n\\end{table*}\n"
        for index, blocks in enumerate(floats)
    )


def figure(label: str, caption: str) -> str:
    size = r"width=\linewidth,height=0.8\textheight,keepaspectratio"
    return (
        "\\begin{figure*}[!tp]\n\\centering\n"
        f"\\sbox0{{\\includegraphics{{{label}.pdf}}}}%\n"
        f"\\ifdim\\wd0<0.8\\linewidth\\usebox0\\else\\includegraphics[{size}]{{{label}.pdf}}\\fi\n"
        f"{_caption(caption)}\\label{{fig:{label}}}\n\\end{{figure*}}\n"
    )


def paragraph(text: str) -> str:
    return f"{{\\raggedright {_prose(text)}\\par\\smallskip}}"


def _caption(text: str) -> str:
    return rf"\caption{{{_prose(text)}}}"


def _prose(text: str) -> str:
    def breakable(word: str) -> str:
        if len(whole := latex_text(word)) <= LONGEST_WORD:
            return whole
        return r"\allowbreak{}".join(map(latex_text, unicodedata.normalize("NFC", word)))

    return " ".join(map(breakable, text.split()))


def _floats(blocks: Iterable[list[str]]) -> list[list[str]]:
    """The blocks, grouped into as much as a page holds."""
    floats: list[list[str]] = []
    used = MOST_LINES
    for lines in blocks:
        # A heading with a long name takes two lines, and the rules and the gap take another.
        height = sum(line.endswith(r"\\") for line in lines) + 2
        if used + height > MOST_LINES:
            floats.append([])
            used = 0
        used += height
        floats[-1].append("\n".join(lines))
    return floats


def _blocks(
    corner: str, headings: Sequence[str], rows: Sequence[Row], footer: Sequence[Row], width: float
) -> Iterator[list[str]]:
    """The lines of each `tabular`. The columns are shared evenly among as few as are narrow."""
    names = min(max(len(name) for name, _ in (*rows, *footer)), LONGEST_WORD)
    cells = np.max([[len(cell.text) for cell in each] for _, each in (*rows, *footer)], axis=0)
    lines_of = [_two_lines(name, room) for name, room in zip(headings, cells, strict=True)]
    widths = GAP + LETTER * np.maximum(cells, [max(map(len, lines)) for lines in lines_of])
    for count in range(1, len(headings) + 1):
        across = np.array_split(np.arange(len(headings)), count)
        if LETTER * names + max(widths[columns].sum() for columns in across) <= width:
            break
    down = math.ceil(len(rows) / (MOST_LINES - len(footer) - 3))
    for columns in across:
        for part in np.array_split(np.arange(len(rows)), down):
            yield [
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{l{'r' * len(columns)}}}",
                r"\toprule",
                " & ".join([corner, *(_heading(lines_of[at]) for at in columns)]) + r" \\",
                r"\midrule",
                *(_line(rows[at], columns) for at in part),
                *(
                    [r"\midrule", *(_line(row, columns) for row in footer)]
                    if footer and part[-1] == len(rows) - 1
                    else []
                ),
                r"\bottomrule",
                r"\end{tabular}}",
            ]


def _two_lines(name: str, room: int) -> list[str]:
    """A long name, broken at the space, comma or bracket that is nearest to its middle."""
    breaks = [found.start() for found in re.finditer(r"(?<=[ ,+:])(?=.)|(?<=.)(?=\()", name)]
    if len(name) <= max(room, NAME_LINE) or not breaks:
        return [name]
    at = min(breaks, key=lambda at: abs(at - len(name) / 2))
    return [name[:at].rstrip(), name[at:]]


def _heading(lines: Sequence[str]) -> str:
    text = r"\\".join(map(latex_text, lines))
    return rf"\shortstack[r]{{\strut {text}}}" if len(lines) > 1 else text


def _line(row: Row, columns: np.ndarray) -> str:
    name, cells = row
    return " & ".join([latex_text(name), *(_cell(cells[at]) for at in columns)]) + r" \\"


def _cell(cell: Cell) -> str:
    text = latex_text(re.sub(r"(?<!e)-", "−", cell.text))
    text = re.sub(r"^[+=](?= )", r"$\g<0>$", text)
    return rf"\textbf{{{text}}}" if cell.bold else text
