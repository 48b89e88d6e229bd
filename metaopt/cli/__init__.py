"""The command line: it parses, calls the library and prints. Heavy imports wait for a command."""

import logging
import os
import sys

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


class _Notices(logging.Handler):
    """Says each thing once. It looks `sys.stderr` up each time, to leave a progress bar whole."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        if (notice := prefix + record.getMessage()) not in self._said:
            self._said.add(notice)
            print(notice, file=sys.stderr)


def main() -> None:
    """A user's mistake ends in one message and exit status 2."""
    log = logging.getLogger("metaopt")
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.INFO)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        app()
    except SystemExit as exit:
        if exit.code != 130:
            raise
        print("Interrupted. With --out, the same command carries on from here.", file=sys.stderr)
        sys.stdout.flush()
        # The store is closed and the workers are gone, so a fit in a thread is not waited for.
        os._exit(130)
    except Exception as error:
        from metaopt.core import InputError, SearchFailed, SolverError

        if isinstance(error, OSError) and error.strerror:
            message = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
        elif isinstance(error, InputError | SearchFailed | SolverError):
            message = str(error)
        else:
            raise
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)
