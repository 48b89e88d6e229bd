"""The best fitness so far, against iterations, evaluations or time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from metaopt.core import Result, unknown
from metaopt.report.plots.style import (
    as_label,
    axes,
    legend,
    log_scale,
    look,
    looks,
    require,
    staggered,
)
from metaopt.report.scope import Scope, scope_of
from metaopt.report.words import number
from metaopt.study.analysis.curves import Curve, band_at, run_curve, shared_grid
from metaopt.study.results import Study

X_LABELS = {"iteration": "Iteration", "evaluation": "Evaluations", "seconds": "Time (s)"}
Y_LABEL = "Best fitness (lower is better)"
# The y range opens where the typical search stands after this share of its evaluations.
SETTLED = 0.04
# It also holds every curve from this share of its drawn length on.
SHOWN_FROM = 0.2
# Level lines may widen the y range by this many times the searches' own range, on each side.
LEVEL_REACH = 1.5
# The x axis turns logarithmic when the longest search is this many times the typical one.
LOG_X = 8
_X_MARGIN = 1.015

Curves = Mapping[str, Sequence[Curve]]


def plot_convergence(
    study: Study,
    x: str = "iteration",
    *,
    dataset: str | None = None,
    ax: Axes | None = None,
    legend: bool = True,
) -> Axes:
    """Each search's average curve in its band; filters and baselines as level lines.

    `x` is "iteration", "evaluation" or "seconds". The y range leaves out the first steep fall,
    to show how the searches differ. A level far outside it is named at the edge, with an arrow.
    Nothing is drawn outside `ax`, and every line has a label for a legend of your own.
    """
    scope, x = scope_of(study, dataset), _x_column(x)
    require(scope.curves(x) or not scope.curves("evaluation"), f"traces with {x!r}")
    return draw_panels(scope, {x: axes(ax)}, with_legend=legend)


def plot_result(result: Result, x: str = "iteration", ax: Axes | None = None) -> Axes:
    """One search's best fitness so far. Further results on the same axes get their own look."""
    x, ax = _x_column(x), axes(ax)
    curve = run_curve(*result.trace[[x, "best"]].to_numpy(dtype=float).T)
    style = {**look(len(ax.lines)), "markevery": [-1]}
    ax.plot(*curve, drawstyle="steps-post", label=as_label(result.solver), **style)
    if curve.y[-1] > 0 and (scale := log_scale(curve.y[-1], curve.y[-1], curve.y[0])):
        ax.set_yscale(**scale)
    if x != "seconds":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.set(xlabel=X_LABELS[x], ylabel=Y_LABEL)
    ax.legend()
    return ax


def draw_panels(
    scope: Scope, panels: Mapping[str, Axes], *, with_legend: bool = True, small: bool = False
) -> Axes:
    """Draw on axes that stand side by side, one for each x. The last takes the legend."""
    styles, first = looks(scope.study), next(iter(panels.values()))
    # Axes that share their y with others must go on showing what those hold.
    shared = any(each.has_data() for each in first.get_shared_y_axes().get_siblings(first))
    held = first.get_ylim() if shared else ()
    needed = []
    for x, ax in panels.items():
        lines = draw_bands(ax, scope.curves(x), x, scope.study, small)
        needed += [_start_of_most(ax, line) for line in lines.values()]
        for index, (method, fitness) in enumerate(scope.levels.items()):
            # Each dash starts elsewhere, so that equal levels do not hide each other.
            colour, dashes = styles[str(method)]["color"], (2 * (index % 3), (2, 4))
            lines[str(method)] = ax.axhline(
                fitness, c=colour, lw=1.1, ls=dashes, zorder=1.5, label=as_label(method)
            )
    low, high, scale = _y_range(scope, needed)
    if shared and not (first.get_yscale() == "log" and low <= 0):
        scale = {}
    for ax in panels.values():
        if scale:
            ax.set_yscale(**scale)
        _set_limits(ax, low, high, held)
        if small and ax.get_yscale() == "linear":
            ax.locator_params("y", nbins=4)
        elif small:
            ax.locator_params("y", numticks=5)
    first.set_ylabel(Y_LABEL)
    if with_legend:
        legend(ax, lines)
    _mark_levels_beyond(ax, scope.levels, styles, small)
    return ax


def draw_bands(
    ax: Axes, curves: Curves, x: str, study: Study, small: bool = False
) -> dict[str, Line2D]:
    """Each method's average over its runs, in the band that the study's style asks for."""
    lines: dict[str, Line2D] = {}
    styles, average, band = looks(study), study.style["average"], study.style["band"]
    shade = float(np.clip(0.7 / max(len(curves), 1), 0.05, 0.2))
    ends = [max(curve.x[-1] for curve in runs) for runs in curves.values()]
    if any(each.has_data() for each in ax.get_shared_x_axes().get_siblings(ax)):
        ends = [*ends, ax.get_xlim()[1] / _X_MARGIN]
    for index, (method, runs) in enumerate(curves.items()):
        grid = shared_grid(runs)
        lower, centre, upper = band_at(runs, grid, average, band)
        style = {**styles[method], "label": as_label(method)}
        style |= {"linewidth": 0.9, "markersize": 2.8} if small else {}
        if len(runs) > 1 and band != "none":
            fill = {"color": style["color"], "alpha": shade, "linewidth": 0}
            ax.fill_between(grid, lower, upper, step="post", **fill)
        marks = _marks(grid, staggered(index, len(curves)))
        (lines[method],) = ax.plot(grid, centre, drawstyle="steps-post", markevery=marks, **style)
    scale_x(ax, x, ends, ticks=4 if small else 6)
    return lines


def _start_of_most(ax: Axes, line: Line2D) -> float:
    """The fitness below which most of a line lies, both by its length and by its points."""
    x, y = np.asarray(line.get_xydata()).T
    x, y = ax.xaxis.get_transform().transform(x[np.isfinite(y)]), y[np.isfinite(y)]
    if not len(y):
        return -np.inf
    at = np.searchsorted(x, x[0] + SHOWN_FROM * np.ptp(x), side="right") - 1
    return float(y[min(at, (len(y) - 1) // 2)])


def _marks(grid: np.ndarray, spacing: tuple[float, float]) -> list[int]:
    wanted = grid[0] + np.ptp(grid) * np.r_[np.arange(spacing[0], 0.95, spacing[1]), 1]
    return np.unique(np.searchsorted(grid, wanted).clip(max=len(grid) - 1)).tolist()


def scale_x(ax: Axes, x: str, ends: Sequence[float], ticks: int = 6) -> None:
    """Label the x axis. It is logarithmic where one long method would squash the typical one."""
    ax.set_xlabel(X_LABELS[x])
    if not ends:
        ax.set_xticks([])
        return
    typical = float(np.quantile(ends, 0.5, method="lower"))
    if max(ends) > LOG_X * typical > 0:
        linear = 10 ** np.floor(np.log10(typical / 10)) if x == "seconds" else 1
        ax.set_xscale("symlog", linthresh=linear, linscale=0.4)
        ax.set_xlabel(f"{X_LABELS[x]}, log scale")
    else:
        steps = [1, 2, 2.5, 5, 10]
        ax.xaxis.set_major_locator(MaxNLocator(ticks, steps=steps, integer=x != "seconds"))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.set_xlim(0, _X_MARGIN * max(ends) or 1)


def _x_column(x: str) -> str:
    column = {"iterations": "iteration", "evaluations": "evaluation", "time": "seconds"}.get(x, x)
    if column not in X_LABELS:
        raise unknown("x axis", x, X_LABELS)
    return column


def _y_range(scope: Scope, needed: Sequence[float]) -> tuple[float, float, dict[str, Any]]:
    """The lowest and highest fitness to show, and the scale that shows them best."""
    curves, levels, style = scope.curves("evaluation"), scope.levels.to_numpy(), scope.study.style
    if not curves:
        low, high = (levels.min(), levels.max()) if len(levels) else (0, 1)
        return low, high, {"value": "linear"}
    finals = np.hstack(
        [band_at(runs, [np.inf], style["average"], style["band"]) for runs in curves.values()]
    )
    if finals[1].min() >= 0:  # a band of one sd may reach below a fitness that cannot be negative
        finals = np.where(finals < 0, finals[1], finals)
    early = [
        np.median([curve.at(max(curve.x[0], SETTLED * curve.x[-1])) for curve in runs])
        for runs in curves.values()
    ]
    low, high = finals.min(), max(finals.max(), float(np.median(early)), *needed)
    if low == high:
        high = max(curve.y[0] for runs in curves.values() for curve in runs)
    if scale := log_scale(low, finals[finals > 0].min(initial=high), high):
        return low, high, scale
    reach = LEVEL_REACH * (high - low) or np.inf
    near = levels[(levels >= low - reach) & (levels <= high + reach)]
    return near.min(initial=low), near.max(initial=high), {"value": "linear"}


def _set_limits(ax: Axes, low: float, high: float, held: Sequence[float]) -> None:
    transform = ax.yaxis.get_transform()
    low, high = transform.transform(np.array([low, high], dtype=float))
    margin = 0.05 * (high - low if high - low > 1e-9 * abs(high) else abs(high) or 1)
    limits = [*transform.inverted().transform(np.array([low - margin, high + margin])), *held]
    ax.set_ylim(min(limits), max(limits))


def _mark_levels_beyond(
    ax: Axes, levels: pd.Series, styles: Mapping[str, dict[str, Any]], small: bool
) -> None:
    """Name the levels that the range lacks, in the corners that falling curves leave free."""
    bottom, top = ax.get_ylim()
    above, below = levels[levels > top].sort_values()[::-1], levels[levels < bottom].sort_values()
    size = 6 if small else 0.85 * ax.yaxis.label.get_fontproperties().get_size_in_points()
    for side, corner, arrow in ((above, 1, "↑"), (below, 0, "↓")):
        inward = 1 - 2 * corner
        for row, (method, fitness) in enumerate(side.items()):
            ax.annotate(
                f"{'' if small else as_label(method, 28)} {arrow} {number(fitness)}",
                xy=(corner, corner),
                xycoords="axes fraction",
                xytext=(2 * inward, inward * (1 + 1.2 * size * row)),
                textcoords="offset points",
                ha="right" if corner else "left",
                va="top" if corner else "bottom",
                fontsize=size,
                color=styles[str(method)]["color"],
            ).set_in_layout(False)
