"""What was read from a source, and the audit of it."""

from typing import Any

from metaopt.data.audit import audit
from metaopt.study.config import configure
from metaopt.study.loading import load_data


def inspect_data(source: Any, **settings: Any) -> dict[str, Any]:
    """Plain values for JSON. Data with one class, or with no label, can be inspected too."""
    data, test = load_data(
        configure("compare", source, settings).data_configs()[0], unlabelled=True
    )
    return audit(data, test).to_dict() | {
        "name": data.name,
        "test_rows": None if test is None else len(test),
        "attack_types": {}
        if data.attack_types is None
        else data.attack_types.value_counts().to_dict(),
        "set_aside": data.set_aside,
        "notes": [*data.notes, *(f"Test data: {note}" for note in (test.notes if test else ()))],
    }
