"""Settings as the store keeps them."""

import re
from pathlib import Path
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """A value as JSON holds it; a Python object as its text, without memory addresses."""
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, int | float | None):
        return value
    text = str(value) if isinstance(value, str | Path) else repr(value)
    return re.sub(r" at 0x\w+", "", text)
