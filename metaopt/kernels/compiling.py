"""The decorator of every kernel, and the one line that explains the wait on first use."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, keep the machine code on disk, and run without the GIL."""
    return numba.njit(nogil=True, cache=True, error_model="numpy")(function)


class _CompileNotice(event.Listener):
    """Speaks when Numba first compiles a metaopt kernel; loading from the cache is no event."""

    def __init__(self) -> None:
        self.said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("metaopt."):
            self.said = True
            logging.getLogger("metaopt").info(
                "Compiling kernels for this machine. This happens once, and takes some seconds."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
