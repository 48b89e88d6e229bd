"""What the bridges share: checked settings, and a `repr` that is the same in every process."""

import hashlib
import inspect
from collections.abc import Iterable, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from metaopt.core import Solver, unknown

_PLAIN = (str, bytes, int, float, np.generic, type(None))
# The run's seed replaces these.
_SEEDS = ("seed", "_seed", "_rng", "_cma_rng", "random_state")


def fingerprint(thing: Any) -> str:
    """Its name, and a digest of its settings and code."""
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


class Bridge(Solver):
    """A solver that is a name with settings, or a library's own object."""

    def __init__(self, source: Any, **settings: Any) -> None:
        shown = [_shown(source), *(f"{key}={_shown(settings[key])}" for key in sorted(settings))]
        self._repr = f"{type(self).__name__}({', '.join(shown)})"

    def __repr__(self) -> str:
        return self._repr


def _shown(value: Any) -> str:
    return repr(value) if isinstance(value, _PLAIN) else fingerprint(value)


def check_names(owner: str, kind: type, settings: Iterable[str]) -> None:
    """Refuse a setting that neither the class nor a parent takes: `**kwargs` would swallow it."""
    known = {
        name
        for each in kind.__mro__[:-1]
        for name, parameter in inspect.signature(each).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    for name in settings:
        if name not in known:
            raise unknown(f"{owner} setting", name, sorted({*known, "population"}))
