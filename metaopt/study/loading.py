"""The data that a study's settings name."""

from typing import Any

import metaopt.data as datasets
from metaopt.data import Dataset
from metaopt.study.config import DataConfig

_READING = (
    "label",
    "benign",
    "task",
    "keep",
    "drop",
    "categorical",
    "separator",
    "decimal",
    "encoding",
)


def load_data(config: DataConfig, **options: Any) -> tuple[Dataset, Dataset | None]:
    """The data and its given test rows, if it has any."""
    given = config.model_dump(include={*_READING}, exclude_defaults=True)
    files = {key: getattr(config, key) for key in ("benign_data", "attack_data")}
    options |= given | {key: value for key, value in files.items() if value}
    data, test = datasets.load_pair(config.source, config.test, **options)
    if config.sample:
        data = datasets.sample(data, config.sample, config.seed)
    return data, test
