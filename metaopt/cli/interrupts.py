"""Ctrl-C ends a command in one line, wherever it lands. This loads first, so it stays light."""

import _thread
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

STATUS = 130


@contextmanager
def interruptible() -> Iterator[None]:
    """Whatever ends the block after Ctrl-C counts as it: an import may turn it into any error."""
    pressed = False

    def on_signal(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler  # a shell may ignore it
    if ours:
        signal.signal(signal.SIGINT, on_signal)
        sys.unraisablehook = _on_swallowed
    try:
        yield
    except BaseException as error:
        if pressed or (isinstance(error, SystemExit) and error.code == STATUS):
            _leave()
        raise
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # from here there is nothing to save


def _on_swallowed(swallowed: Any) -> None:
    """Python drops an error in a finaliser or in a callback from C, as while Numba compiles."""

    def again() -> None:
        time.sleep(0.05)
        _thread.interrupt_main()

    if swallowed.exc_type is KeyboardInterrupt:
        _thread.start_new_thread(again, ())
    else:
        sys.__unraisablehook__(swallowed)


def _leave() -> NoReturn:
    # The store is closed and the workers are gone, so a fit in a thread is not waited for.
    try:
        print("Interrupted. A study that has a folder carries on when run again.", file=sys.stderr)
        sys.stdout.flush()
    finally:
        os._exit(STATUS)
