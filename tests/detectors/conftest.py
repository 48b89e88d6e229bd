import numpy as np
import pandas as pd
import pytest

from metaopt.detectors import DETECTORS


@pytest.fixture(scope="session")
def flows():
    """Makes synthetic flows with a heavy tail, a category, gaps and a constant column."""

    def make(rows=400, classes=2, seed=0, overlap=0.3):
        rng = np.random.default_rng(seed)
        y = rng.integers(classes, size=rows)
        services = np.array(["http", "dns", "smtp", "ftp"])
        X = pd.DataFrame(
            {
                "bytes": np.exp(5 * (y + rng.normal(0, overlap, rows))),
                "rate": y + rng.normal(0, overlap, rows),
                "service": pd.Categorical(
                    services[np.where(rng.random(rows) < 0.6, y, rng.integers(4, size=rows))]
                ),
                "noise": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
                "constant": 1.0,
            }
        )
        return X, y

    return make


@pytest.fixture(scope="session")
def quick():
    """Settings under which a detector learns a few hundred rows at once."""

    def settings(name):
        if hasattr(DETECTORS[name], "epochs"):
            rate = 0.02 if name in ("anfis", "bnm-tgan") else 0.005
            narrow = {"hidden": (32, 16)} if name == "dnn" else {}
            return {"epochs": 3, "learning_rate": rate, **narrow}
        return {"n_estimators": 10} if hasattr(DETECTORS[name](), "n_estimators") else {}

    return settings
