"""Settings as the store keeps them."""

import functools
import inspect
import re
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.core import fingerprint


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
    if inspect.isfunction(value) or isinstance(value, functools.partial):
        return fingerprint(value)
    if hasattr(value, "get_params") and not isinstance(value, type):
        # An estimator's own text leaves out the middle when it is long.
        text = f"{type(value).__name__}({plain(value.get_params(deep=False))})"
    else:
        text = str(value) if isinstance(value, str | Path) else repr(value)
    return re.sub(r" at 0x\w+", "", text)
