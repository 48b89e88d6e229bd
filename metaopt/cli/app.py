"""The commands. Heavy imports wait until one of them runs."""

import typer

from metaopt.cli import authoring, searching, tools

app = typer.Typer(
    help="Choose the features and hyperparameters of intrusion detectors with metaheuristics.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (*searching.COMMANDS, *tools.COMMANDS, *authoring.COMMANDS):
    app.command(command.__name__.strip("_").replace("_", "-"))(command)
