import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's data folder, cache or working folder."""
    monkeypatch.delenv("METAOPT_DATA", raising=False)
    monkeypatch.setattr("pooch.os_cache", lambda project: tmp_path / "cache" / project)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    """Saves text, bytes or a frame under a name, and gives its path."""

    def save(content, name="flows.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False, lineterminator="\n")
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def flows():
    """Synthetic flows with no identifiers."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "duration": rng.exponential(2, 60).round(4),
            "proto": rng.choice(["tcp", "udp", "icmp"], 60),
            "bytes": rng.integers(40, 90_000, 60),
            "label": rng.choice(["benign", "benign", "dos", "scan"], 60),
        }
    )


@pytest.fixture
def kdd_rows():
    """Made-up rows in the layout of the KDD files, one for each label."""

    def rows(labels, tail=",21", service="http"):
        return "".join(
            f"{at},tcp,{service},SF,{','.join(str(at * n % 7) for n in range(37))},{label}{tail}\n"
            for at, label in enumerate(labels)
        )

    return rows
