"""The Numba code: serial kernels that release the GIL and are cached on disk."""
