"""Finds a solver by name, by `file.py:Class`, through an entry point, or in another library."""

import functools
import importlib.metadata
import importlib.util
import sys
import threading
import traceback
import zlib
from pathlib import Path
from types import ModuleType
from typing import Any

from metaopt.core.errors import InputError, unknown
from metaopt.core.registry import Registry, configure, parse_spec
from metaopt.core.solver import Solver
from metaopt.core.solver_names import BRIDGES, SOLVERS

_importing = threading.Lock()


@functools.cache
def solver_registry() -> Registry:
    """The built-in solvers, and those of installed packages' `metaopt.solvers` entry points."""
    entries = importlib.metadata.entry_points(group="metaopt.solvers")
    plugins = {entry.name.lower(): entry.value for entry in entries}
    return Registry("solver", {**SOLVERS.targets, **plugins, **SOLVERS.targets})


def make_solver(solver: Any, **defaults: Any) -> Solver:
    """A solver from a spec, a class, an instance, or a pymoo, Optuna or DEAP object.

    `defaults` fill the settings that a named solver has and its spec leaves out.
    """
    if isinstance(solver, Solver):
        return solver
    if isinstance(solver, type) and issubclass(solver, Solver):
        return configure(solver, solver.__name__, {}, defaults)
    if not isinstance(solver, str):
        for ancestor in type(solver).__mro__:
            if (library := ancestor.__module__.partition(".")[0]) in BRIDGES:
                return BRIDGES[library](solver)
        raise InputError(f"{solver!r} is not a solver: subclass metaopt.Solver, or give a name.")
    name, settings = parse_spec(solver)
    return configure(_factory(name), name, settings, defaults)


def _factory(name: str) -> Any:
    source, colon, member = name.rpartition(":")
    if not colon:
        return (SOLVERS if name in SOLVERS else solver_registry())[name]
    if not source.endswith(".py"):
        return functools.partial(BRIDGES[source.lower()], member.lower())
    found = {
        key: value
        for key, value in vars(_load_file(Path(source))).items()
        if isinstance(value, type) and issubclass(value, Solver) and value is not Solver
    }
    if not found:
        raise InputError(f"{source} defines no subclass of metaopt.Solver.")
    if member not in found:
        raise unknown(f"solver in {source}:", member, found)
    return found[member]


def _load_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"The solver file {path} does not exist.")
    source = path.read_bytes()
    name = f"metaopt_solver_{zlib.crc32(bytes(path.resolve()) + source):x}"
    with _importing:
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(path.resolve())
            try:
                exec(compile(source, module.__file__, "exec"), vars(module))
            except Exception as error:
                del sys.modules[name]
                raise InputError(f"{path} cannot be imported. {locate(error, path)}") from error
            # Worker processes cannot import it by name, so its classes travel by value.
            importlib.import_module("cloudpickle").register_pickle_by_value(module)
    return sys.modules[name]


def locate(error: BaseException, path: Path | None) -> str:
    """The error, with the innermost line of `path` that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if path and Path(frame.filename).name == path.name]
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) or not frames:
        return text
    frame = (own or frames)[-1]
    return f'{text}\n  File "{frame.filename}", line {frame.lineno}\n    {frame.line}'
