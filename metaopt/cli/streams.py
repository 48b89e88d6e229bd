"""Standard output and error, which may be missing, closed early, full, or not in UTF-8."""

import logging
import os
import sys
from contextlib import suppress
from pathlib import Path


def prepare() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
        setattr(sys, name, stream)
    log = logging.getLogger("metaopt")
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.INFO)


def flush() -> None:
    """Write out the results now, so that a failure is an error and not a traceback at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def tell(text: str) -> None:
    """It looks `sys.stderr` up each time, to leave a progress bar whole."""
    with suppress(OSError):  # a notice that nobody reads must not end a study
        print(text, file=sys.stderr)


class _Notices(logging.Handler):
    """Says each thing once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        if (notice := prefix + record.getMessage()) not in self._said:
            self._said.add(notice)
            tell(notice)
