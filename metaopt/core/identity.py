"""Text that identifies settings and code, so that a store never mixes two versions of them.

The user's own code counts by its syntax tree, with the functions, classes and constants that it
uses. A library's code, metaopt's included, counts by its name. The text is the same in every
process and, wherever there is source, under every version of Python.
"""

import argparse
import contextlib
import datetime
import dis
import enum
import functools
import hashlib
import importlib.util
import inspect
import numbers
import re
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from types import FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from metaopt.core.bytecode import digest, nested_code, source_digest, writes
from metaopt.core.own_code import OwnCode, package_of

_SCALARS = (str, bytes, int, float, np.generic, type(None))
_SHOWN_IN_FULL = (numbers.Number, PurePath, range, slice, datetime.date, re.Pattern, np.dtype)
_NAMESPACES = (ModuleType, SimpleNamespace, argparse.Namespace)
# The run's seed replaces these attributes of a library's solver.
_SEEDS = ("seed", "_seed", "_rng", "_cma_rng", "random_state")
_MOST_DEPTH = 150  # well within Python's limit on recursion


def fingerprint(thing: Any, *, values: bool = True) -> str:
    """A number's or a string's `repr`; otherwise `<name digest>`, of its settings and its code.

    Without `values`, only the code counts, and not the settings, constants or data that it reads.
    """
    if isinstance(thing, _SCALARS):
        return repr(thing)
    reader = _Reader(values)
    whole = reader.read(thing)
    return f"<{_name(thing)} {whole if values else digest(sorted(reader.sources))}>"


def plain(value: Any) -> Any:
    """A value as JSON holds it.

    An object becomes its text without memory addresses, followed by the fingerprint of any of
    the user's own code in it.
    """
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if isinstance(value, int | float | None):
        return value
    if isinstance(value, FunctionType | functools.partial):
        return fingerprint(value)
    if _is_estimator(value):  # its own text leaves out the middle when it is long
        text = f"{type(value).__name__}({plain(value.get_params(deep=False))})"
    else:
        text = str(value) if isinstance(value, str | Path) else repr(value)
    own = _Reader(values=False).own_parts(value, {})
    return " ".join([re.sub(r" at 0x\w+", "", text), *map(fingerprint, own)])


def changed_variables(thing: Any) -> list[str]:
    """The names of the variables, such as a log, that the user's code in `thing` writes to."""
    reader = _Reader(values=False)
    reader.read(thing)
    return sorted(reader.written)


class _Reader:
    """Digests an object and all that it refers to.

    A variable that the code itself changes, such as a counter or a log, is left out.
    """

    def __init__(self, values: bool) -> None:
        self._values = values
        self.sources: set[str] = set()
        self.written: set[str] = set()
        self._changed: set[tuple[str, str]] = set()
        self._own = OwnCode()
        self._digests: dict[int, tuple[Any, str]] = {}

    def read(self, thing: Any) -> str:
        described = self._describe(thing)
        if not self._changed:
            return described
        # Only now is it known of every variable whether some function changes it.
        self._digests.clear()
        self.sources.clear()
        return self._describe(thing)

    def own_parts(self, thing: Any, seen: dict[int, Any]) -> list[Any]:
        """The outermost of the user's functions, classes and objects in `thing`."""
        if isinstance(thing, _SCALARS) or id(thing) in seen:
            return []
        seen[id(thing)] = thing
        if self._own.includes(thing):
            return [thing]
        return [own for part in self._parts(thing) for own in self.own_parts(part, seen)]

    def _describe(self, thing: Any, depth: int = 0) -> str:
        if isinstance(thing, _SCALARS):
            return ascii(thing)
        if depth > _MOST_DEPTH:
            return _name(thing)
        if id(thing) not in self._digests:
            self._digests[id(thing)] = thing, "itself"  # kept alive, so that its id is not reused
            parts = [self._describe(part, depth + 1) for part in self._parts(thing)]
            self._digests[id(thing)] = thing, digest(parts)
        return self._digests[id(thing)][1]

    def _parts(self, thing: Any) -> Iterable[Any]:
        match thing:
            case type():
                return self._class_parts(thing)
            case FunctionType():
                return self._function_parts(thing)
            case MethodType():
                return thing.__func__, thing.__self__
            case functools.partial():
                return thing.func, thing.args, thing.keywords
            case property():
                return thing.fget, thing.fset
            case functools.cached_property():
                return [thing.func]
            case enum.Enum():
                return type(thing), thing.name, thing.value
            case dict() | MappingProxyType():
                return type(thing), *thing.items()
            case list() | tuple() | deque():
                return type(thing), *thing
            case set() | frozenset():
                return sorted(thing, key=self._describe)
            case np.ndarray() if self._values and not thing.dtype.hasobject:
                return str(thing.dtype), thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()
            case ModuleType():
                return [thing.__name__]
        return self._object_parts(thing)

    def _object_parts(self, thing: Any) -> Iterable[Any]:
        kind, state = type(thing), dict(getattr(thing, "__dict__", {}))
        if isinstance(thing, _SHOWN_IN_FULL):
            return [repr(thing)]
        if _is_estimator(thing):
            return kind, thing.get_params(deep=False)
        if self._own.includes(kind):
            slots = inspect.getmembers(kind, inspect.ismemberdescriptor)
            state |= {name: getattr(thing, name, None) for name, _ in slots}
            return kind, self._unchanged(state, "attribute", "self")
        if callable(thing) and hasattr(thing, "__wrapped__"):  # cached, compiled, static, …
            return [thing.__wrapped__]
        if not self._values and package_of(kind) != "metaopt":
            return ()
        for export in ("to_numpy", "tolist"):  # tables and tensors
            if hasattr(kind, export):
                return [getattr(thing, export)()]
        if isinstance(thing, _NAMESPACES) or package_of(kind) not in sys.stdlib_module_names:
            return _name(thing), {key: each for key, each in state.items() if key not in _SEEDS}
        return [_name(thing)]  # such as a logger, a lock or an open file

    def _class_parts(self, kind: type) -> Iterable[Any]:
        if not self._own.includes(kind):
            return package_of(kind), kind.__name__, getattr(kind, "weights", None)  # a DEAP fitness
        members = {key: each for key, each in vars(kind).items() if self._is_declared(key, each)}
        if issubclass(kind, enum.Enum):  # Python 3.11 hides its members behind descriptors
            members |= kind.__members__
        return kind.__name__, kind.__bases__, self._unchanged(members, "attribute")

    def _is_declared(self, name: str, member: Any) -> bool:
        """Whether a class's member comes from its body. What Python adds differs by version."""
        if not (name.startswith("_") and name.endswith("_")):
            return name != "_abc_impl"
        function = inspect.unwrap(member)
        if not (isinstance(function, FunctionType) and self._own.includes(function)):
            return False
        code = function.__code__
        return code.co_name == name and not code.co_qualname.startswith("__create_fn__")

    def _function_parts(self, function: FunctionType) -> Iterable[Any]:
        code, variables = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # not assigned yet
                variables[name] = cell.cell_contents
        if not self._own.includes(function):
            wrapped = getattr(function, "__wrapped__", None)
            fixed = [v for v in variables.values() if isinstance(v, _SCALARS) or callable(v)]
            return package_of(function), function.__name__, wrapped or fixed
        used: set[str] = set()
        for each in nested_code(code):
            steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
            used.update(each.co_names)
            if each.co_name not in ("__init__", "__post_init__"):
                self._changed.update(writes(steps, code.co_freevars))
            variables |= self._globals(steps, function.__globals__)
        self.sources.add(source := source_digest(code))
        read = self._unchanged(variables, "variable")
        read = {name: self._used_part(value, used) for name, value in read.items()}
        return source, function.__defaults__, function.__kwdefaults__, read

    def _globals(self, steps: list[dis.Instruction], scope: dict[str, Any]) -> dict[str, Any]:
        """The global variables that the steps read, and the user's modules that they import."""
        found = {}
        for at, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                if step.argval in scope and not step.argval.startswith("__"):
                    found[step.argval] = scope[step.argval]
            elif step.opname == "IMPORT_NAME":
                name, level, members = step.argval, steps[at - 2].argval, steps[at - 1].argval
                with contextlib.suppress(ImportError, ValueError):  # it fails when it runs
                    spec = None if level else importlib.util.find_spec(name.partition(".")[0])
                    if level or (spec and self._own.includes_module(spec.name, spec.origin)):
                        found[f"import {name}"] = __import__(name, scope, None, members, level)
        return found

    def _used_part(self, value: Any, used: set[str]) -> Any:
        """Of the user's module or parsed arguments, only the members that a function names."""
        is_library = isinstance(value, ModuleType) and not self._own.includes(value)
        if is_library or not isinstance(value, _NAMESPACES):
            return value
        members = self._unchanged(vars(value), "attribute", "variable")
        return {
            name: self._used_part(member, used - {name, "getattr"})
            for name, member in members.items()
            if (name in used or "getattr" in used) and not name.startswith("__")
        }

    def _unchanged(self, variables: Mapping[str, Any], *kinds: str) -> dict[str, Any]:
        kept = {
            name: value
            for name, value in sorted(variables.items())
            if isinstance(value, type | FunctionType | ModuleType)
            or self._changed.isdisjoint((kind, name) for kind in kinds)
        }
        # What a solver assigns to `self` goes to its run's own copy, which the user never sees.
        outside = {name for kind, name in self._changed if kind != "self"}
        self.written |= outside & variables.keys() - kept.keys()
        return kept


def _is_estimator(thing: Any) -> bool:
    return hasattr(type(thing), "get_params")


def _name(thing: Any) -> str:
    return getattr(thing, "__name__", type(thing).__name__)
