"""The command line: it parses, calls the library and prints."""

import atexit
import gc
import sys

from metaopt.cli.interrupts import interruptible
from metaopt.garbage import collect_less_often


def main() -> None:
    """A user's mistake ends in one message and exit status 2, and Ctrl-C in one line and 130."""
    collect_less_often()
    atexit.register(gc.freeze)  # a last collection among the libraries' objects would take 0.4 s
    try:
        with interruptible():
            from metaopt.cli import streams
            from metaopt.cli.app import app

            streams.prepare()
            try:
                app()
            finally:
                streams.flush()
    except BrokenPipeError:
        sys.exit(1)  # the reader has had enough
    except Exception as error:
        if (message := _explanation(error)) is None:
            raise
        streams.tell(f"Error: {message}")
        sys.exit(2)


def _explanation(error: Exception) -> str | None:
    """None for a fault of metaopt's own, whose traceback is wanted."""
    from metaopt.core import InputError, SearchFailed, SolverError

    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows, with --sample, or fewer --jobs."
    known = OSError | InputError | SearchFailed | SolverError
    return str(error) if isinstance(error, known) else None
