"""Finds a solver by name, by `file.py:Class`, through an entry point, or in another library."""

import functools
from pathlib import Path
from typing import Any

from metaopt.core.errors import InputError
from metaopt.core.registry import Registry, configure, parse_spec
from metaopt.core.solver import Solver
from metaopt.core.solver_files import solver_in_file
from metaopt.core.solver_names import BRIDGES, SOLVERS


@functools.cache
def solver_registry() -> Registry:
    """The built-in solvers, and those of installed packages' `metaopt.solvers` entry points."""
    from importlib.metadata import entry_points  # slow to import

    entries = entry_points(group="metaopt.solvers")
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
    if name.endswith(".py"):
        raise InputError(f"Name the solver in the file too, as {name}:Class.")
    if not colon:
        return (SOLVERS if name in SOLVERS else solver_registry())[name]
    if not source.endswith(".py"):
        return functools.partial(BRIDGES[source.lower()], member.lower())
    return solver_in_file(Path(source), member)
