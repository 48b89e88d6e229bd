import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def planted():
    """Makes synthetic columns of noise, of which 2 and 5 shift with the class."""

    def make(rows=300, columns=8, classes=2, seed=0):
        rng = np.random.default_rng(seed)
        y = rng.integers(classes, size=rows)
        X = rng.normal(size=(rows, columns))
        X[:, 2] += 2.5 * y
        X[:, 5] -= 2 * (y % 2)
        return X.astype(np.float32).astype(float), y

    return make


@pytest.fixture
def messy():
    """A frame with every awkward kind of column, and text labels with a class of one row."""
    rng = np.random.default_rng(0)
    y = np.array(["normal", "dos"] * 40 + ["worm"])
    n = len(y)
    frame = pd.DataFrame(
        {
            "constant": 7.0,
            "empty": np.nan,
            "protocol": pd.Categorical(np.where(y == "dos", "udp", "tcp")),
            "text": rng.choice(np.array(["a", "b", None]), n),
            "gaps": np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
            "huge": rng.choice([-3e38, 3e38, 1e300, np.inf, 1.0], n),
            "tiny": rng.random(n) * 1e-40,
            "flag": rng.random(n) < 0.5,
        },
        index=rng.permutation(n) + 100,
    )
    return frame.assign(copy=frame["gaps"]), y
