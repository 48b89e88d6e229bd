"""How LightGBM is trained, for the `lightgbm` detector and for the filters that ask it."""

import math
from typing import Any

import numpy as np

from metaopt.core.errors import import_lightgbm

# LightGBM's own 0 lets the leaves of a rare class grow without bound.
REG_LAMBDA = 1.0
# With fewer rows than this, LightGBM's least sizes of a leaf or a group would forbid every split.
_SMALL_TABLE = 400
_BINS = 255
_MOST_BINS_IN_ALL = 40_000
# Threads wait for each other at every split, which on a busy machine can take seconds in all.
_CELLS_A_THREAD = 200_000
# Past so many columns, most of a fit goes into trying every threshold of columns that are noise.
# Fewer bins and a least gain are then three or four times quicker, and as accurate.
WIDE_TABLE = 1000
_FEWEST_BINS, _ROWS_A_WIDE_BIN, _LEAST_WIDE_GAIN = 31, 32, 0.1


def train_booster(
    X: np.ndarray,
    y: np.ndarray,
    categorical: Any = None,
    weights: np.ndarray | None = None,
    *,
    rounds: int = 100,
    **settings: Any,
) -> Any:
    """A `lightgbm.Booster` of an encoded matrix and class codes from 0, with none unused.

    `categorical` flags the columns that hold codes. `settings` are LightGBM's own; without any,
    the trees are those of the default detector.
    """
    lightgbm, classes = import_lightgbm(), int(y.max()) + 1
    task: dict[str, Any] = {"objective": "multiclass", "num_class": classes} if classes > 2 else {}
    defaults: dict[str, Any] = {
        "objective": "binary",
        "reg_lambda": REG_LAMBDA,
        "seed": 0,
        "num_threads": 1,
        # Together, these two give the same trees on any number of threads.
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    coded = [] if categorical is None else np.flatnonzero(categorical).tolist()
    if (X[:, coded] < 0).any():
        # LightGBM reads a negative code as NaN too, but says so on stdout from its own
        # threads, which no verbosity reaches.
        X = X.copy()
        X[:, coded] = np.where(X[:, coded] < 0, np.nan, X[:, coded])
    rows = lightgbm.Dataset(X, y, weight=weights, categorical_feature=coded)
    settings = defaults | task | _leaves_and_bins(X, y) | settings
    settings["num_threads"] = min(settings["num_threads"], 1 + X.size // _CELLS_A_THREAD)
    return lightgbm.train(settings, rows, rounds)


def _leaves_and_bins(X: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """LightGBM's defaults, made finer for a small table or rare attacks, and coarser if wide."""
    scale = min(1, len(y) / _SMALL_TABLE)
    sizes = {"min_child_samples": 20, "min_data_per_group": 100, "min_data_in_bin": 3}
    chosen: dict[str, Any] = {name: math.ceil(size * scale) for name, size in sizes.items()}
    # Bins hold equal numbers of rows, and the rows outside the largest class should fill ten.
    bins = 10 * len(y) // (len(y) - int(np.bincount(y).max()))
    chosen["cat_smooth"] = 10 * scale
    if X.shape[1] > WIDE_TABLE and np.count_nonzero(((X != 0) & (X != 1)).any(axis=0)) > WIDE_TABLE:
        bins = min(max(bins, len(y) // _ROWS_A_WIDE_BIN, _FEWEST_BINS), _BINS)
        # Below a node where a column gains less, LightGBM no longer tries it.
        return chosen | {"max_bin": bins, "min_gain_to_split": _LEAST_WIDE_GAIN}
    most = min(_MOST_BINS_IN_ALL // X.shape[1], 16 * _BINS)
    return chosen | {"max_bin": max(_BINS, min(bins, most))}
