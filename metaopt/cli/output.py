"""Prints results: readable tables, or one JSON object. Users' text is never read as markup."""

import json
import math
import textwrap
from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

_SHORTEST_LISTING = 12


def console() -> Console:
    screen = Console(markup=False, highlight=False, emoji=False)
    return (
        screen
        if screen.is_terminal
        else Console(markup=False, highlight=False, emoji=False, width=160)
    )


def say(*lines: str) -> None:
    for line in lines:
        console().print(_printable(line), soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left, and the figures after them right."""
    console().print(_table(header, rows, text_columns))


def table_lines(
    header: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int = 1
) -> list[str]:
    """The lines that `show_table` would print."""
    lines = console().render_lines(_table(header, rows, text_columns), pad=False)
    return ["".join(segment.text for segment in line) for line in lines]


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        side: Any = "left" if index < text_columns else "right"
        table.add_column(_printable(name), justify=side, overflow="fold")
    for row in rows:
        table.add_row(*(Text(_printable(str(cell))) for cell in row))
    return table


class Listing(list[str]):
    """Lines that grow with a study's methods or data sets, and that `say_within` may cut."""


def say_within(most: int, blocks: Iterable[Sequence[str]]) -> None:
    """Print blocks of lines with gaps between them, cutting listings to come near `most` lines."""
    screen = console()

    def wrapped(text: str) -> list[str]:
        if screen.is_terminal and len(text) > screen.width:
            indent = "    " * text.startswith(" ")
            return textwrap.wrap(
                text, screen.width, subsequent_indent=indent, break_on_hyphens=False
            )
        return [text]

    def cut(lines: list[str], limit: int) -> list[str]:
        rest = f"… and {len(lines) - limit + 1} more lines in the report."
        return [*lines[: limit - 1], rest] if len(lines) > limit else lines

    parts = [
        ([line for text in "\n".join(block).split("\n") for line in wrapped(text)], block)
        for block in blocks
        if block
    ]
    for limit in range(most, _SHORTEST_LISTING - 1, -1):
        kept = (cut(part, limit) if isinstance(block, Listing) else part for part, block in parts)
        lines = [line for part in kept for line in ("", *part)][1:]
        if len(lines) <= most:
            break
    say(*lines)


def show_json(value: Any) -> None:
    print(json.dumps(_strict(value), allow_nan=False))


def show_plan(plan: "pd.DataFrame") -> None:
    duration = timedelta(seconds=round(plan["seconds"].sum()))
    plan = plan.assign(seconds=plan["seconds"].round().astype(int))
    show_table(list(plan.columns), plan.fillna("").to_numpy().tolist(), text_columns=4)
    say(f"About {duration} at most, besides the filters' own ranking and the report.")


def show_saved(folder: str | Path | None) -> None:
    if folder is None:
        say("", "No report was saved. Add --out DIR for it, the curves and the store.")
    else:
        say("", f"Report: {Path(folder) / 'report.html'}")
        if (results := Path(folder, "paper", "results.tex")).exists():
            say(f"Results section: {results}")


def _printable(text: str) -> str:
    """A column name must not be able to send control codes to the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)


def _strict(value: Any) -> Any:
    """JSON has no NaN, and knows no NumPy."""
    if isinstance(value, dict):
        return {str(key): _strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(each) for each in value]
    if hasattr(value, "tolist"):
        return _strict(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
