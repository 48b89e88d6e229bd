"""The files that a study keeps in its output folder, beside the report."""

from pathlib import Path

STORE_FILE = "study.sqlite"
STUDY_FILE = "study.toml"
DETECTOR_FILE = "detector.zip"


def holds_store(folder: str | Path) -> bool:
    return Path(folder, STORE_FILE).exists()


def folder_of(path: str | Path) -> Path:
    """A study's folder, which may also be named by a file in it."""
    return Path(path).parent if Path(path).is_file() else Path(path)
