"""Choose the features and hyperparameters of intrusion detectors with metaheuristics."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metaopt.core import Bit as Bit

__version__ = "0.1.0"

_CORE = """Bit Choice Evaluation FunctionProblem InputError Integer Mask Problem Real Result Run
Search SearchFailed Solver SolverError Space Steps minimize""".split()  # noqa: SIM905
_HOMES = dict.fromkeys(_CORE, "core") | {"load": "data", "Dataset": "data"}


def __getattr__(name: str) -> Any:
    from metaopt.core.lazy import lazy_attributes

    return lazy_attributes(__name__, _HOMES)(name)
