"""The frontier of `select`: score against the number of features, or their cost."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, ScalarFormatter

from metaopt.report.plots.pareto import KNEE
from metaopt.report.plots.style import GREY, as_label, axes, legend, look, require
from metaopt.report.scope import scope_of
from metaopt.report.words import title
from metaopt.study.results import Study

_TICKS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)


def plot_frontier(study: Study, *, dataset: str | None = None, ax: Axes | None = None) -> Axes:
    """The best subset of each size that `select` found, beside elimination's. It rings the pick."""
    scope = scope_of(study, dataset)
    found: Any = scope.frontier
    require(found, "the frontier of select")
    ax, entries, by_cost = axes(ax), dict[str, Artist](), scope.has_cost_shares

    def place(point: dict[str, Any]) -> float:
        return point["cost_share"] if by_cost else len(point["features"])

    for index, (name, key) in enumerate([("best found", "points"), ("elimination", "elimination")]):
        # The points are in order of size, so by cost a line through them would zigzag.
        style: dict[str, Any] = look(index) | ({"linestyle": ""} if by_cost else {})
        scores = [each["inner_score"] for each in found[key]]
        (entries[name],) = ax.plot([*map(place, found[key])], scores, zorder=3 - index / 2, **style)
    whole = found["all_features"]
    entries["all features"] = ax.axhline(whole["inner_score"], color=GREY, lw=0.8, ls=":")
    scores = [each["inner_score"] for each in found["points"]]
    if not found["at_chance"]:
        if found["tolerance"]:
            band = max(scores) - found["tolerance"] / 100, max(scores)
            entries["tolerance"] = ax.axhspan(*band, color=look(0)["color"], alpha=0.15, lw=0)
        at = [each["features"] for each in found["points"]].index(scope.chosen_features)
        (entries["recommended"],) = ax.plot(place(found["points"][at]), scores[at], **KNEE)
    ax.set_ylabel(as_label(f"Inner {title(scope.inner_metric)}"))
    if by_cost:
        ax.set_xlabel("Share of the cost of all features")
    else:
        ax.set(xscale="log", xlabel="Features")
        ax.set_xticks([tick for tick in _TICKS if tick <= len(whole["features"])])
        ax.xaxis.set(major_formatter=ScalarFormatter(), minor_locator=NullLocator())
    ax.margins(0.05)
    legend(ax, entries)
    return ax
