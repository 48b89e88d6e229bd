"""Kernels whose cached code follows the other files that they are built from."""

from collections.abc import Callable
from typing import Any

from metaopt.kernels.compiling import kernel, sources


def kernel_using(*names: str) -> Callable[[Callable[..., Any]], Any]:
    """`kernel`, with the checksum of those files in the name under which Numba caches it.

    A checksum as the default of an argument works for one value only: Numba dispatches calls with
    any second value in Python, which takes longer than some of these kernels do.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{sources(*names):08x}"
        return kernel(function)

    return decorate
