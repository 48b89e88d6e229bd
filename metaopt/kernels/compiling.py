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


def entry(*patterns: str) -> Callable[[Callable[..., Any]], Any]:
    """A kernel made of steps from the files that match `patterns`.

    Like its steps it allocates nothing and counts no references to its arrays, which threads
    would otherwise contend over.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{sources(*patterns):08x}"
        return numba.njit(nogil=True, cache=True, no_cfunc_wrapper=True, **_BARE)(function)

    return decorate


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


def sources(*patterns: str) -> int:
    """A checksum of files of this folder.

    Numba's cache watches only a kernel's own file. Added to the kernel's name, this makes it
    watch the files of the kernel's steps too.
    """
    paths = sorted(path for pattern in patterns for path in Path(__file__).parent.glob(pattern))
    return zlib.crc32(b"".join(path.read_bytes() for path in paths))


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
