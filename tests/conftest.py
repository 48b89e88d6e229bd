from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """Finds a benchmark file by its path in the data folder, and skips the test without it."""

    def find(relative):
        path = SHARED_DATA / relative
        if not path.exists():
            pytest.skip(f"the real data file {relative} is not in ../shared/data")
        return path

    return find
