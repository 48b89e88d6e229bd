"""The commands for authors of solvers."""

import keyword
import re
from pathlib import Path
from string import Template
from typing import Annotated

import typer


def new_solver(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as drift or my-search.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write in.")] = Path(),
) -> None:
    """Write a working solver file, and its test."""
    import shlex
    from importlib.resources import files
    from importlib.util import find_spec

    from metaopt.cli import output
    from metaopt.core import InputError

    stem = name.removesuffix(".py")
    module = stem.lower().replace("-", "_")
    solver = "".join(word[:1].upper() + word[1:] for word in re.split("[-_]", stem))
    if not re.fullmatch(r"[A-Za-z][\w-]*", stem, re.ASCII) or any(
        map(keyword.iskeyword, (module, solver))
    ):
        raise InputError(
            f"{name!r} cannot name a solver. Use letters, digits and hyphens, starting with a "
            "letter, and no word that Python reserves."
        )
    paths = {"solver": out / f"{module}.py", "solver_test": out / f"test_{module}.py"}
    for path in paths.values():
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists already. Use another name, or another folder.")
    if find_spec(module):
        raise InputError(f"{module}.py would hide the Python module {module}. Use another name.")
    out.mkdir(parents=True, exist_ok=True)
    for kind, path in paths.items():
        template = Template(files("metaopt.cli").joinpath(f"{kind}.template").read_text("utf-8"))
        path.write_text(template.substitute(module=module, solver=solver), "utf-8")
    spec = f"{paths['solver']}:{solver}"
    output.say(
        f"Wrote {paths['solver']} and {paths['solver_test']}. Edit search(), and then run:",
        f"  metaopt check-solver {shlex.quote(spec)}",
        f"  metaopt compare synthetic --methods {shlex.quote(f'{spec},ga')} --out study",
    )


def check_solver(
    solver: Annotated[str, typer.Argument(metavar="SOLVER", help="FILE.py:Class, or a name.")],
) -> None:
    """Find a solver's usual faults, and say how to mend them. With any, the exit status is 1."""
    from metaopt import testing
    from metaopt.cli import output

    try:
        testing.check_solver(solver)
    except AssertionError as faults:
        output.say(str(faults))
        raise typer.Exit(1) from None
    output.say(f"{solver} passes every check.")


COMMANDS = (new_solver, check_solver)
