"""How every plot looks: colours, dashes, markers, legends, and text that stays text."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb

from metaopt.core.errors import InputError
from metaopt.study.results import Study

# Okabe and Ito's colours, without their pale yellow, and then mostly Paul Tol's.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#222222"),
    *("#E69F00", "#56B4E9", "#882255", "#999933"),
    *("#332288", "#8C510A", "#999999", "#AA4499", "#117733"),
)
DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1, 1)))
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "*", "h", "d")
GREY = "#555555"


def looks(study: Study) -> dict[str, dict[str, Any]]:
    """Each method's line, the same in every plot. Dashes and markers tell them apart in grey."""
    study = study.whole or study
    runs = study.runs.reindex(columns=["method", "kind"])
    level = runs["kind"] == "level"
    methods = dict.fromkeys([*runs["method"][~level], *runs["method"][level]])
    own = {method: to_hex(colour) for method, colour in study.style["colours"].items()}
    free = _other_colours(list(own.values()))
    return {
        study.label(method): look(index) | {"color": own.get(method) or next(free)}
        for index, method in enumerate(methods)
    }


def _other_colours(taken: list[str]) -> Iterator[str]:
    """The palette's colours that are unlike those taken; then ever the most unlike of all."""

    def distance(colours: np.ndarray, others: list[str]) -> np.ndarray:
        used = np.array([to_rgb(each) for each in others])
        # The eye tells greens apart best.
        return np.linalg.norm((colours[:, None] - used) * [0.9, 1.2, 0.7], axis=2).min(axis=1)

    taken = ["white", *taken]
    for colour in COLOURS:
        if distance(np.array([to_rgb(colour)]), taken)[0] > 0.12:
            taken.append(colour)
            yield colour
    cube = np.array(list(itertools.product(np.linspace(0.15, 0.85, 12), repeat=3)))
    visible = cube[cube @ [0.3, 0.59, 0.11] < 0.66]
    nearest = distance(visible, taken)
    while True:
        yield (colour := to_hex(visible[nearest.argmax()]))
        nearest = np.minimum(nearest, distance(visible, [colour]))


def look(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[index % len(DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
        "markersize": 3.6,
        "markeredgewidth": 0,
        "linewidth": 1.2,
    }


def log_scale(lowest: float, least_positive: float, highest: float) -> dict[str, Any]:
    """The arguments of a logarithmic axis, if the values span two decades. It can hold 0."""
    if not (lowest >= 0 and highest > 100 * least_positive):
        return {}
    return {"value": "log"} if lowest > 0 else {"value": "symlog", "linthresh": least_positive}


def staggered(index: int, count: int) -> tuple[float, float]:
    """A `markevery` that keeps the markers of neighbouring lines apart."""
    return 0.02 + 0.18 * index / count, 0.18


def as_label(text: object, width: int = 60) -> str:
    """A user's text as a label: on one line, at most `width` long, and never read as a formula."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text))
    if len(text) > width:
        text = f"{text[: width // 2]}…{text[1 - width // 2 :]}"
    return text.replace("$", r"\$")


def axes(ax: Axes | None, grid: Literal["x", "y", "both"] | None = "both") -> Axes:
    """The axes to draw on, with a light frame. Only a caller that brings none gets pyplot."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    if grid:
        ax.grid(axis=grid, color="#EBEBEB", linewidth=0.5)
        ax.set_axisbelow(True)
    return ax


def legend(ax: Axes, entries: Mapping[str, Artist]) -> None:
    if entries:
        labels, columns = [as_label(label) for label in entries], 1 + len(entries) // 9
        ax.legend(entries.values(), labels, ncols=columns, fontsize="small", handlelength=2.8)


def name_rows(ax: Axes, names: Sequence[object], width: int = 32) -> None:
    """Label rows 0, 1, … from the top down."""
    ax.set_yticks(range(len(names)), [as_label(name, width) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def require(present: object, what: str) -> None:
    if not present:
        raise InputError(f"This plot needs {what}, and the study has none.")
