"""Filter rankings of a problem's bits, which a solver may start from. No model is fitted."""

import numpy as np
import pandas as pd

# ReliefF sees columns that only matter together; mRMR avoids columns that repeat each other.
_FILTERS = ("relieff", "mrmr")
_ROWS, _CELLS = 4000, 20_000_000


def filter_orders(
    X: pd.DataFrame, y: np.ndarray, bit_of_column: np.ndarray, seed: int
) -> list[np.ndarray]:
    """Bits, best first, by each filter. A large table is sampled evenly from its classes."""
    from metaopt.filters import FILTERS

    if len(y) > (limit := min(_ROWS, _CELLS // X.shape[1])):
        shuffled = np.random.default_rng(seed).permutation(len(y))
        turn = pd.Series(y[shuffled]).groupby(y[shuffled]).cumcount().to_numpy()
        rows = np.sort(shuffled[np.argsort(turn, kind="stable")[:limit]])
        X, y = X.iloc[rows], y[rows]
    orders = (FILTERS[name](random_state=seed).fit(X, y).order_ for name in _FILTERS)
    return [pd.unique(bit_of_column[order]) for order in orders]
