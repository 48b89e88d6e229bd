import numpy as np
import pandas as pd
import pytest

from metaopt.data.dataset import Dataset
from metaopt.data.frames import as_frame


@pytest.fixture
def dataset():
    """Builds a Dataset whose identifier `row` tells where each row came from."""

    def build(X, y, *, types=None, time=None, classes=("benign", "attack"), **identifiers):
        return Dataset(
            X=as_frame(X),
            y=np.asarray(y),
            classes=classes,
            attack_types=None if types is None else pd.Series(types, dtype="category"),
            identifiers=pd.DataFrame({"row": np.arange(len(X)), **identifiers}),
            time=None if time is None else pd.Series(time),
        )

    return build


@pytest.fixture
def repeated():
    """Builds rows with many copies, a few of them under the other label."""

    def build(seed=0, rows=900):
        rng = np.random.default_rng(seed)
        pool = rng.normal(size=(300, 3))
        picks = np.minimum(rng.integers(400, size=rows), 299)
        return pool[picks], ((picks % 3 == 0) ^ (rng.random(rows) < 0.03)).astype(int)

    return build
