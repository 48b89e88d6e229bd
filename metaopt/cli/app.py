"""The commands. Heavy imports wait until one of them runs."""

import functools
import sys
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer

from metaopt import __version__
from metaopt.cli import authoring, searching, tools
from metaopt.cli.options import Command


def _printing_json(command: Command) -> Command:
    """With --json, stdout gets only what the command returns, whatever a user's code prints."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        if not arguments.get("json"):
            return command(**arguments)
        from metaopt.cli.output import show_json

        with redirect_stdout(sys.stderr):
            result = command(**arguments)
        show_json(result)

    return wrapper


app = typer.Typer(
    help="Choose the features and hyperparameters of intrusion detectors with metaheuristics.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"metaopt {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


for command in (*searching.COMMANDS, *tools.COMMANDS, *authoring.COMMANDS):
    app.command(command.__name__.strip("_").replace("_", "-"))(_printing_json(command))
