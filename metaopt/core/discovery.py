"""Finds a solver by name, by `file.py:Class`, through an entry point, or in another library."""

import functools
import inspect
import logging
from pathlib import Path
from typing import Any

from metaopt.core.errors import InputError
from metaopt.core.registry import Registry, configure, parse_spec
from metaopt.core.solver import Solver
from metaopt.core.user_files import solver_in_file

SOLVERS = Registry(
    "solver",
    {
        "auto": "metaopt.solvers.auto:Auto",
        "ga": "metaopt.solvers.ga:GA",
        "ics-fso": "metaopt.solvers.ics_fso:ICSFSO",
        "hhfa": "metaopt.solvers.hhfa:HHFA",
        "ipso": "metaopt.solvers.ipso:IPSO",
        "random": "metaopt.solvers.random_search:RandomSearch",
        "fso": "metaopt.solvers.fso:FSO",
        "firefly": "metaopt.solvers.firefly:Firefly",
        "pso": "metaopt.solvers.pso:PSO",
        "sa-pso": "metaopt.solvers.sa_pso:SAPSO",
        "hh": "metaopt.solvers.hh:HH",
        "hhipso": "metaopt.solvers.hhipso:HHIPSO",
        "hh-archive": "metaopt.solvers.hh_archive:HHArchive",
        "gwo": "metaopt.solvers.gwo:GWO",
        "ga-gwo": "metaopt.solvers.ga_gwo:GAGWO",
        "chimp": "metaopt.solvers.chimp:Chimp",
        "squirrel": "metaopt.solvers.squirrel:Squirrel",
        "bat": "metaopt.solvers.bat:Bat",
        "spider-monkey": "metaopt.solvers.spider_monkey:SpiderMonkey",
        "annealing": "metaopt.solvers.annealing:Annealing",
        "one-plus-one": "metaopt.solvers.one_plus_one:OnePlusOne",
        "forward": "metaopt.solvers.forward:Forward",
        "backward": "metaopt.solvers.backward:Backward",
        "floating": "metaopt.solvers.floating:Floating",
        "exhaustive": "metaopt.solvers.exhaustive:Exhaustive",
        "nsga2": "metaopt.solvers.bridges.pymoo:NSGA2",
    },
)

# Other libraries' algorithms, as "pymoo:ga". Each factory takes the name after the colon.
BRIDGES = Registry(
    "bridge",
    {
        "pymoo": "metaopt.solvers.bridges.pymoo:Pymoo",
        "optuna": "metaopt.solvers.bridges.optuna:Optuna",
        "deap": "metaopt.solvers.bridges.deap:Deap",
        "mealpy": "metaopt.solvers.bridges.mealpy:Mealpy",
        "niapy": "metaopt.solvers.bridges.niapy:Niapy",
    },
)


@functools.cache
def solver_registry() -> Registry:
    """The built-in solvers, and those of installed packages' `metaopt.solvers` entry points."""
    from importlib.metadata import entry_points  # slow to import

    entries = entry_points(group="metaopt.solvers")
    plugins = {entry.name.lower(): entry.value for entry in entries}
    # The built-in ones come first in the list, and win a clash of names.
    return Registry("solver", {**SOLVERS.targets, **plugins, **SOLVERS.targets})


def make_solver(solver: Any, **defaults: Any) -> Solver:
    """A solver from a spec, a class, an instance, or an object of a library in `BRIDGES`.

    `defaults` fill the settings that a named solver has and its spec leaves out.
    """
    if isinstance(solver, Solver):
        return solver
    if isinstance(solver, type) and issubclass(solver, Solver):
        return _configured(solver, solver.__name__, {}, defaults)
    if not isinstance(solver, str):
        for ancestor in type(solver).__mro__:
            if (library := ancestor.__module__.partition(".")[0]) in BRIDGES:
                return BRIDGES[library](solver)
        raise InputError(f"{solver!r} is not a solver: subclass metaopt.Solver, or give a name.")
    name, settings = parse_spec(solver)
    return _configured(solver_factory(name), name, settings, defaults)


def _configured(kind: Any, name: str, settings: dict[str, Any], defaults: dict[str, Any]) -> Solver:
    """`configure`, which also points out a class attribute that was meant to be a setting."""
    parameters = inspect.signature(kind).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    for key, value in () if takes_any else (defaults | settings).items():
        if key not in parameters and getattr(kind, key, value) != value:
            text = (
                f"{name} keeps {key}={getattr(kind, key)!r}, and cannot be given {value!r}. A "
                "setting needs a type annotation, in a class under @dataclass(frozen=True)."
            )
            if key in settings:
                raise InputError(text)
            _warn_once(text)
    return configure(kind, name, settings, defaults)


@functools.cache
def _warn_once(text: str) -> None:
    logging.getLogger("metaopt").warning(text)


def solver_factory(name: str) -> Any:
    """What builds the solver of this name from its settings."""
    source, colon, member = name.rpartition(":")
    if name.endswith(".py"):
        raise InputError(f"Name the solver in the file too, as {name}:Class.")
    if name in BRIDGES and name not in solver_registry():
        raise InputError(f"Name one of the library's algorithms too, as {name}:name.")
    if not colon:
        return (SOLVERS if name in SOLVERS else solver_registry())[name]
    if not source.endswith(".py"):
        return functools.partial(BRIDGES[source.lower()], member.lower())
    return solver_in_file(Path(source), member)
