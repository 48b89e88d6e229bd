"""Text that stands for a function or an object, and is the same in every process."""

import hashlib
import inspect
from collections.abc import Iterable, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_PLAIN = (str, bytes, int, float, np.generic, type(None))
# The run's seed replaces these.
_SEEDS = ("seed", "_seed", "_rng", "_cma_rng", "random_state")


def fingerprint(thing: Any) -> str:
    """A plain value's `repr`; otherwise a name, and a digest of the settings and the code."""
    if isinstance(thing, _PLAIN):
        return repr(thing)
    digest = hashlib.sha256(repr(_described(thing, ())).encode()).hexdigest()[:12]
    return f"<{getattr(thing, '__name__', type(thing).__name__)} {digest}>"


def _described(thing: Any, parents: tuple[int, ...]) -> Any:
    if isinstance(thing, _PLAIN):
        return thing
    if id(thing) in parents:
        return ...
    parts = _parts(thing)
    name = getattr(thing, "__name__", type(thing).__name__)
    return name, [_described(part, (*parents, id(thing))) for part in parts]


def _parts(thing: Any) -> Iterable[Any]:
    match thing:
        case Mapping():
            return [item for item in thing.items() if item[0] not in _SEEDS]
        case list() | tuple():
            return thing
        case set() | frozenset():
            return sorted(repr(_described(each, ())) for each in thing)
        case np.ndarray():
            return [thing.tolist()]
        case partial():
            return thing.func, thing.args, thing.keywords
        case MethodType():
            return [thing.__func__]
        case FunctionType():
            # Of the values that it closes over, lists and the like may be its own bookkeeping.
            closed = inspect.getclosurevars(thing).nonlocals.values()
            fixed = [each for each in closed if isinstance(each, _PLAIN) or callable(each)]
            return thing.__code__, thing.__defaults__, fixed
        case CodeType():
            return thing.co_code, thing.co_names, thing.co_consts
        case type():
            return [getattr(thing, "weights", None)]  # a DEAP fitness
        case ModuleType():
            return []
    return [getattr(thing, "__dict__", None)]
