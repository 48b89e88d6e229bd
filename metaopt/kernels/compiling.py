"""The decorators of kernels and their steps, and the line that explains the first wait."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_BARE = {"_nrt": False, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, keep the machine code on disk, and run without the GIL."""
    return numba.njit(nogil=True, cache=True, error_model="numpy")(function)


def kernel_using(*patterns: str) -> Callable[[Callable[..., Any]], Any]:
    """A `kernel` that calls into the files that match `patterns`."""
    return lambda function: kernel(_watching(function, patterns))


def entry(*patterns: str) -> Callable[[Callable[..., Any]], Any]:
    """A kernel made of steps from the files that match `patterns`.

    Like its steps it allocates nothing and counts no references to its arrays, which threads
    would otherwise contend over.
    """
    compiled = numba.njit(nogil=True, cache=True, no_cfunc_wrapper=True, **_BARE)
    return lambda function: compiled(_watching(function, patterns))


def step(function: Callable[..., Any], inline: bool = False) -> Any:
    """A part of a kernel, for other compiled code only, that allocates nothing."""
    unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=inline, **unwrapped, **_BARE)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A step that dissolves into its caller, since passing it tuples of arrays would be slow."""
    return step(function, inline=True)


def pasted(function: Callable[..., Any]) -> Any:
    """A step of an `entry` that is compiled only there, which spares optimising it twice."""
    return numba.njit(inline="always")(function)


def _watching(function: Callable[..., Any], patterns: tuple[str, ...]) -> Callable[..., Any]:
    """Put a checksum of files of this folder into the name under which Numba caches a kernel.

    Numba's cache watches only a kernel's own file, and would keep stale code of the others.
    """
    paths = sorted(path for pattern in patterns for path in Path(__file__).parent.glob(pattern))
    function.__qualname__ += f"_{zlib.crc32(b''.join(path.read_bytes() for path in paths)):08x}"
    return function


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
