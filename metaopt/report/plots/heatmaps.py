"""Heat maps of chosen features, confusion and recall by attack type."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from metaopt.core import unknown
from metaopt.report.plots.style import as_label, axes, name_rows, require
from metaopt.report.scope import Scope, scope_of
from metaopt.report.tables import class_names, feature_frequency, type_recall
from metaopt.study.results import Study

MOST_ROWS = 45
MOST_COUNTED_CLASSES = 8
UNSEEN_COLOUR = "#B34700"


def plot_chosen_features(
    study: Study, *, dataset: str | None = None, ax: Axes | None = None
) -> Axes:
    """How often each method chose each feature, for the features chosen most."""
    frequency = feature_frequency(scope_of(study, dataset))
    require(len(frequency), "chosen features")
    ax = _heat_map(frequency.head(MOST_ROWS), "Runs that chose the feature", ax)
    if len(frequency) > MOST_ROWS:
        ax.set_xlabel(f"The {MOST_ROWS} most chosen of {len(frequency):,}")
    return ax


def plot_type_recall(
    study: Study,
    *,
    dataset: str | None = None,
    detector: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Median recall on the commonest attack types. A star marks those unseen in training."""
    scope = scope_of(study, dataset, detector)
    table = type_recall(scope)
    require(len(table), "attack types in the test rows")
    shown = table[table["rows"].rank(method="first", ascending=False) <= MOST_ROWS]
    shares = shown.drop(columns=["rows", "seen"])
    shares.index = [
        f"{name}{'' if seen else ' *'} ({rows:,})"
        for name, rows, seen in shown[["rows", "seen"]].itertuples()
    ]
    ax = _heat_map(shares, "Detected as any attack" if scope.has_benign else "Recall", ax)
    for label, seen in zip(ax.get_yticklabels(), shown["seen"], strict=True):
        if not seen:
            label.set_color(UNSEEN_COLOUR)
    cut = f", {MOST_ROWS} of {len(table):,}" if len(table) > MOST_ROWS else ""
    ax.set_ylabel(f"Attack type (test rows){cut}")
    if not shown["seen"].all():
        ax.set_xlabel("* unseen in training", color=UNSEEN_COLOUR, fontsize="small")
    return ax


def plot_confusion(
    study: Study,
    method: str | None = None,
    *,
    dataset: str | None = None,
    detector: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The confusion matrix of a method's best run on inner fitness; by default the recommended."""
    scope = scope_of(study, dataset, detector)
    runs = scope.best_tested.dropna(subset="confusion")
    require(len(runs), "test metrics")
    if method is None and scope.recommended is not None:
        method = scope.recommended["method"]
    if (method := scope.study.label(str(method))) not in runs.index:
        raise unknown("tested method", method, runs.index)
    return draw_confusion(scope, runs.loc[method], ax)


def draw_confusion(scope: Scope, run: pd.Series, ax: Axes | None) -> Axes:
    """Counts of test rows, shaded by their share of the true class."""
    counts = np.array(run["confusion"])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    names = class_names(scope, len(counts))
    has_room = len(names) <= MOST_COUNTED_CLASSES
    frame = pd.DataFrame(shares, index=names, columns=names)
    ax = _heat_map(frame, None if has_room else "Share of the true class", ax)
    if has_room:
        size = "small" if len(names) <= 5 else "xx-small"
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.55 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=ink, size=size)
    ax.set(xlabel="Predicted", ylabel="True", title=as_label(run["method"], 32))
    return ax


def _heat_map(shares: pd.DataFrame, legend: str | None, ax: Axes | None) -> Axes:
    ax = axes(ax, grid=None)
    rows, columns = (np.arange(size + 1) - 0.5 for size in shares.shape)
    mesh = ax.pcolormesh(columns, rows, shares.to_numpy(dtype=float), cmap="Blues", vmin=0, vmax=1)
    # As an image the cells cost a few bytes each; as shapes, two hundred.
    mesh.set_rasterized(shares.size > 150)
    name_rows(ax, shares.index)
    labels = [as_label(name, 24) for name in shares.columns]
    crowded = len(labels) * max(map(len, labels)) > 24
    slant: dict[str, Any] = {
        "rotation": 90 if len(labels) > 5 else 45,
        "ha": "right",
        "va": "center",
    }
    ax.set_xticks(range(len(labels)), labels, **(slant if crowded else {}), rotation_mode="anchor")
    ax.tick_params(length=0)
    ax.spines[:].set(visible=True, color="#BBBBBB")
    if legend:
        aspect = max(12, len(shares))
        ax.figure.colorbar(mesh, ax=ax, label=legend, format=PercentFormatter(1), aspect=aspect)
    return ax
